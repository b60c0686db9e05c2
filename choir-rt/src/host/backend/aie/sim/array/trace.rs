//! Events, and the trace units that send them as packets. Time in a trace is the number of the simulator's round.

use super::Array;
use super::streams::{StreamEnd, StreamUnit, header};
use super::tile::{ChannelId, TileId, TileKind};

/// Offsets from a module's first register for events.
const GENERATE: u32 = 0x08;
const BROADCASTS: u32 = 0x10;
const CONTROL: u32 = 0xD0;
const PACKET: u32 = 0xD4;
const SLOTS: u32 = 0xE0;
/// Which two of a memory tile's channels in each direction have events.
const CHANNEL_SELECTION: u32 = 0xA_06A0;

const NEVER: u32 = 0;
const ALWAYS: u32 = 1;
/// The mode that gives each event with the time since the last. The others need a program counter.
const EVENT_TIME: u32 = 0;
const START_FRAME: u8 = 0xF0;
const FILLER: u8 = 0xFE;
const PACKET_BYTES: usize = 28;
/// With so many words unsent, a unit overruns and drops a packet.
const BACKLOG: usize = 1024;

#[derive(Clone, Copy)]
pub enum CoreEvent {
    StreamStall = 24,
    CascadeStall = 25,
    LockStall = 26,
    Instruction0 = 33,
    Instruction1 = 34,
    StreamGet = 40,
    StreamPut = 41,
    CascadeGet = 42,
    CascadePut = 43,
    Acquire = 44,
    Release = 45,
}

/// They are numbered in this order, four apart.
#[derive(Clone, Copy)]
pub enum ChannelEvent {
    StartTask,
    FinishedDescriptor,
    FinishedTask,
}

/// What has events and a trace unit. A core tile has two: its core is port 0, and its memory port 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventModule {
    tile: TileId,
    port: u32,
}

#[derive(Default)]
pub struct TraceUnit {
    /// The time of its last frame, while it runs.
    last_frame: Option<u64>,
    unsent: Vec<u8>,
}

impl EventModule {
    fn first_register(self) -> u32 {
        match (self.tile.kind(), self.port) {
            (TileKind::Memory, _) => 0x9_4000,
            (TileKind::Core, 1) => 0x1_4000,
            _ => 0x3_4000,
        }
    }

    fn first_broadcast(self) -> u32 {
        match self.tile.kind() {
            TileKind::Shim => 110,
            TileKind::Memory => 142,
            TileKind::Core => 107,
        }
    }
}

impl Array<'_> {
    /// Acts on a write to a register for events, and tells whether it was to one that acts.
    pub fn control_events(&mut self, tile: TileId, offset: u32, value: u32) -> bool {
        let mut modules = (0..2).map(|port| EventModule { tile, port });
        let Some(module) = modules.find(|module| module.first_register() == offset & !0xFF) else { return false };
        match offset & 0xFF {
            GENERATE => self.signal(module, value & 0xFF),
            CONTROL => {
                self.traces.entry(module).or_default();
                self.trace_event(module, ALWAYS);
            }
            _ => return false,
        }
        true
    }

    pub fn core_event(&mut self, tile: TileId, event: CoreEvent) {
        self.signal(EventModule { tile, port: 0 }, event as u32);
    }

    pub fn channel_event(&mut self, ChannelId { tile, sends, number }: ChannelId, event: ChannelEvent) {
        let direction = 2 * u32::from(sends);
        let (port, first, position) = match tile.kind() {
            TileKind::Shim => (0, 14, Some(number)),
            TileKind::Core => (1, 19, Some(number)),
            TileKind::Memory => {
                let selection = self.register(tile, CHANNEL_SELECTION);
                (0, 21, (0..2).find(|position| selection >> (8 * (direction + position)) & 7 == number))
            }
        };
        if let Some(position) = position {
            self.signal(EventModule { tile, port }, first + 4 * event as u32 + direction + position);
        }
    }

    /// A broadcast reaches every module.
    fn signal(&mut self, module: EventModule, event: u32) {
        if self.traces.is_empty() || event == NEVER {
            return;
        }
        self.trace_event(module, event);
        for line in 0..16 {
            if self.register(module.tile, module.first_register() + BROADCASTS + 4 * line) == event {
                let listeners: Vec<EventModule> = self.traces.keys().copied().collect();
                listeners.into_iter().for_each(|other| self.trace_event(other, other.first_broadcast() + line));
            }
        }
    }

    fn trace_event(&mut self, module: EventModule, event: u32) {
        let register = |offset| self.register(module.tile, module.first_register() + offset);
        let [mode, _, start, stop] = register(CONTROL).to_le_bytes().map(u32::from);
        let slots = [register(SLOTS), register(SLOTS + 4)].map(u32::to_le_bytes);
        let (packet, now) = (register(PACKET), self.schedule.round);
        let Some(unit) = self.traces.get_mut(&module) else { return };

        let Some(last_frame) = &mut unit.last_frame else {
            if event == start {
                unit.unsent.push(START_FRAME | mode as u8 & 3);
                unit.unsent.extend(&now.to_be_bytes()[1..]);
                unit.last_frame = Some(now);
            }
            return;
        };
        for (slot, _) in (0..).zip(slots.as_flattened()).filter(|(_, watched)| u32::from(**watched) == event) {
            if mode & 3 == EVENT_TIME {
                unit.unsent.extend(frame(slot, now - std::mem::replace(last_frame, now)));
            }
        }
        if event == stop {
            unit.last_frame = None;
            // mlir-aie's reader finds a trace's end by a whole word of filler.
            unit.unsent.resize((unit.unsent.len() + 4).next_multiple_of(PACKET_BYTES), FILLER);
        }
        while unit.unsent.len() >= PACKET_BYTES {
            let bytes: Vec<u8> = unit.unsent.drain(..PACKET_BYTES).collect();
            let outbox = self.streams.outbox(StreamEnd { tile: module.tile, unit: StreamUnit::Trace(module.port) });
            if outbox.len() < BACKLOG {
                outbox.push_back((header(module.tile, packet >> 12 & 7, packet & 0x1F), false));
                let words = (1..).zip(bytes.as_chunks().0);
                outbox.extend(words.map(|(count, word)| (u32::from_be_bytes(*word), 4 * count == PACKET_BYTES)));
            }
        }
    }
}

/// One event, in the shortest of the three forms that holds the time before it.
fn frame(slot: u8, time: u64) -> Vec<u8> {
    let [.., high, middle, low] = time.min((1 << 18) - 1).to_be_bytes();
    match time {
        0..16 => vec![slot << 4 | low],
        16..1024 => vec![0x80 | slot << 2 | middle, low],
        _ => vec![0xA0 | slot << 2 | high, middle, low],
    }
}
