//! The stream switches. Words wait in a short queue at either end, and cross the array at once.

use super::Outcome;
use super::history::Party;
use super::order::Runner;
use super::tile::{ChannelId, TileId, TileKind};
use super::{Array, WORD_WORK};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;

/// The words in each queue. It stands for all the buffering along a route.
pub const CAPACITY: usize = 32;

const ENABLED: u32 = 1 << 31;
const PACKETS: u32 = 1 << 30;
const DROP_HEADER: u32 = 1 << 7;
const SHIM_MUX: u32 = 0x1_F000;
const SHIM_DEMUX: u32 = 0x1_F004;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StreamUnit {
    Dma(u32),
    Core,
    Control,
    Cascade,
    Firmware,
    Trace(u32),
}

/// What sends or receives a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StreamEnd {
    pub tile: TileId,
    pub unit: StreamUnit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum PortBundle {
    Core,
    Dma,
    Control,
    Fifo,
    South,
    West,
    North,
    East,
    Trace,
}

use PortBundle::{Control, Core, Dma, East, Fifo, North, South, Trace, West};

/// A switch's bundles in the order of its registers, each with its number of inputs and of outputs.
fn bundles(tile: TileId) -> &'static [(PortBundle, u32, u32)] {
    match tile.kind() {
        TileKind::Shim => {
            &[(Control, 1, 1), (Fifo, 1, 1), (South, 8, 6), (West, 4, 4), (North, 4, 6), (East, 4, 4), (Trace, 1, 0)]
        }
        TileKind::Memory => &[(Dma, 6, 6), (Control, 1, 1), (South, 6, 4), (North, 4, 6), (Trace, 1, 0)],
        TileKind::Core => &[
            (Core, 1, 1),
            (Dma, 2, 2),
            (Control, 1, 1),
            (Fifo, 1, 1),
            (South, 6, 4),
            (West, 4, 4),
            (North, 4, 6),
            (East, 4, 4),
            (Trace, 2, 0),
        ],
    }
}

/// Where one packet goes. Without arbiters it is a circuit.
#[derive(Default)]
struct Route {
    /// Each with whether it is spared the next word, which is then the header.
    sinks: Vec<(StreamEnd, bool)>,
    arbiters: Vec<(TileId, u32)>,
}

#[derive(Default)]
pub struct Streams {
    /// Each word with whether it ends a packet.
    pub outboxes: BTreeMap<StreamEnd, VecDeque<(u32, bool)>>,
    pub inboxes: BTreeMap<StreamEnd, VecDeque<u32>>,
    /// The packets under way, which hold their arbiters to their last words.
    open: BTreeMap<StreamEnd, Route>,
    /// Those that a trace unit has sent to.
    trace_sinks: BTreeSet<StreamEnd>,
}

impl ChannelId {
    pub fn end(self) -> StreamEnd {
        StreamEnd { tile: self.tile, unit: StreamUnit::Dma(self.number) }
    }
}

impl StreamEnd {
    /// Who sends there, or who receives. A control port acts for the sequence, and a trace tells nobody anything.
    fn party(self, sends: bool) -> Option<Party> {
        match self.unit {
            StreamUnit::Dma(number) => Some(ChannelId { tile: self.tile, sends, number }.into()),
            StreamUnit::Core | StreamUnit::Cascade => Some(Party::Runner(Runner::Core(self.tile))),
            StreamUnit::Control | StreamUnit::Firmware => Some(Party::Sequence),
            StreamUnit::Trace(_) => None,
        }
    }
}

pub fn header(sender: TileId, kind: u32, id: u32) -> u32 {
    let word = sender.column << 21 | sender.row << 16 | kind << 12 | id;
    word | u32::from(word.count_ones().is_multiple_of(2)) << 31
}

impl Streams {
    pub fn outbox(&mut self, end: StreamEnd) -> &mut VecDeque<(u32, bool)> {
        self.outboxes.entry(end).or_default()
    }

    pub fn inbox(&mut self, end: StreamEnd) -> &mut VecDeque<u32> {
        self.inboxes.entry(end).or_default()
    }

    pub fn clear(&mut self, end: StreamEnd, sends: bool) {
        if sends {
            self.outboxes.remove(&end);
            self.open.remove(&end);
        } else {
            self.inboxes.remove(&end);
        }
    }

    pub fn takes_trace(&self, sink: StreamEnd) -> bool {
        self.trace_sinks.contains(&sink)
    }

    pub fn forget_circuits(&mut self) {
        self.open.retain(|_, route| !route.arbiters.is_empty());
    }

    fn room(&self, sink: StreamEnd) -> usize {
        CAPACITY.saturating_sub(self.inboxes.get(&sink).map_or(0, VecDeque::len))
    }
}

impl Array<'_> {
    /// Moves each sender's words on, at most to the end of a packet.
    pub fn forward(&mut self) {
        let mut outboxes = std::mem::take(&mut self.streams.outboxes);
        let mut senders: Vec<_> = outboxes.iter_mut().filter(|(_, outbox)| !outbox.is_empty()).collect();
        self.schedule.shuffle(&mut senders);
        for (&from, outbox) in senders {
            let (first, _) = outbox[0];
            let Some(mut route) = self.streams.open.remove(&from).or_else(|| self.claim(from, first).ok()) else {
                continue;
            };
            let room = route.sinks.iter().map(|(sink, _)| self.streams.room(*sink)).min().unwrap_or(0);
            let end = outbox.iter().take(room).position(|(_, last)| *last);
            let count = end.map_or(room.min(outbox.len()), |last| last + 1);
            if count > 0 {
                for (sink, spared) in route.sinks.iter_mut().filter(|(sink, _)| sink.unit != StreamUnit::Firmware) {
                    let words = outbox.range(usize::from(std::mem::take(spared))..count);
                    self.streams.inbox(*sink).extend(words.map(|(word, _)| word));
                    match from.party(true).zip(sink.party(false)) {
                        Some((sender, receiver)) => self.history.tell(sender, receiver),
                        None => _ = self.streams.trace_sinks.insert(*sink),
                    }
                }
                outbox.drain(..count);
                self.work += WORD_WORK * count as u64;
            }
            if end.is_none() {
                self.streams.open.insert(from, route);
            }
        }
        self.streams.outboxes = outboxes;
    }

    /// Why the word `first` does not leave `from`.
    pub fn describe_stall(&self, from: StreamEnd, first: u32) -> String {
        let full = |route: &Route| {
            let full = route.sinks.iter().find(|(sink, _)| self.streams.room(*sink) == 0);
            full.map_or("is sending".into(), |(sink, _)| format!("waits for {sink} to take its words"))
        };
        match self.streams.open.get(&from) {
            Some(route) => full(route),
            None => self.claim(from, first).map_or_else(|why| format!("cannot send: {why}"), |route| full(&route)),
        }
    }

    /// A token is one word, and the firmware always takes it, so only its route matters.
    pub fn send_token(&self, tile: TileId, id: u32) -> Outcome {
        let route = self.follow(StreamEnd { tile, unit: StreamUnit::Control }, header(tile, 0, id))?;
        let arrives = route.sinks.iter().any(|(sink, _)| sink.unit == StreamUnit::Firmware);
        arrives.then_some(()).ok_or_else(|| format!("packets with id {id} do not leave a shim by South 0"))
    }

    fn claim(&self, from: StreamEnd, first: u32) -> Outcome<Route> {
        let route = self.follow(from, first)?;
        for (holder, other) in &self.streams.open {
            if let Some((tile, arbiter)) = other.arbiters.iter().find(|held| route.arbiters.contains(held)) {
                return Err(format!("a packet from {holder} holds arbiter {arbiter} of {tile}"));
            }
        }
        Ok(route)
    }

    /// Follows the switches' registers from `from`, for a packet that starts with the word `first`.
    fn follow(&self, from: StreamEnd, first: u32) -> Outcome<Route> {
        let start = match from.unit {
            StreamUnit::Dma(channel) if from.tile.kind() == TileKind::Shim => {
                if self.register(from.tile, SHIM_MUX) >> (10 + 4 * channel) & 3 != 1 {
                    return Err("no flow starts there".into());
                }
                (South, 3 + 4 * channel)
            }
            StreamUnit::Dma(channel) => (Dma, channel),
            StreamUnit::Core => (Core, 0),
            StreamUnit::Trace(port) => (Trace, port),
            _ => (Control, 0),
        };
        let (mut route, mut pending, mut seen) = (Route::default(), vec![(from.tile, start, false)], BTreeSet::new());
        while let Some((tile, (bundle, channel), dropped)) = pending.pop() {
            let stops = |why: &str| format!("input {bundle:?} {channel} of the switch of {tile} {why}");
            let earlier = bundles(tile).iter().take_while(|other| other.0 != bundle);
            let (input, switch) = (earlier.map(|other| other.1).sum::<u32>() + channel, tile.map().switch);
            let setting = self.register(tile, switch + 0x100 + 4 * input);
            if !seen.insert((tile, input)) {
                return Err(stops("is reached twice"));
            }
            // What an output's register holds, under a mask, if it takes this stream.
            let (mask, wanted) = match setting & (ENABLED | PACKETS) {
                ENABLED => (0x7F, ENABLED | input),
                0 | PACKETS => return Err(stops("leads nowhere")),
                _ if dropped => return Err(stops("needs a header that was dropped before")),
                _ => {
                    let mut rules = (0..4).map(|rule| self.register(tile, switch + 0x200 + 16 * input + 4 * rule));
                    let rule = rules.find(|rule| rule & 0x100 != 0 && (first ^ rule >> 24) & rule >> 16 & 0x1F == 0);
                    let rule = rule.ok_or_else(|| stops(&format!("has no rule for packet id {}", first & 0x1F)))?;
                    let (arbiter, select) = (rule & 7, 8 << (rule >> 4 & 3));
                    route.arbiters.push((tile, arbiter));
                    (7 | select, ENABLED | PACKETS | arbiter | select)
                }
            };
            let outputs = bundles(tile).iter().flat_map(|&(bundle, _, count)| (0..count).map(move |at| (bundle, at)));
            let outputs = (0..).zip(outputs).map(|(number, port)| (port, self.register(tile, switch + 4 * number)));
            let outputs: Vec<_> = outputs.filter(|(_, value)| value & (ENABLED | PACKETS | mask) == wanted).collect();
            if outputs.is_empty() {
                return Err(stops("leads nowhere"));
            }
            for ((bundle, channel), value) in outputs {
                let dropped = dropped || value & PACKETS != 0 && value & DROP_HEADER != 0;
                if let Some(unit) = self.unit_at(tile, bundle, channel) {
                    route.sinks.push((StreamEnd { tile, unit }, dropped));
                    continue;
                }
                let (right, up, entry) = match bundle {
                    South => (0, -1, North),
                    North => (0, 1, South),
                    West => (-1, 0, East),
                    East => (1, 0, West),
                    _ => (0, 0, Fifo),
                };
                let off = || format!("output {bundle:?} {channel} of the switch of {tile} leads off the array");
                pending.push((self.beside(tile, right, up).ok_or_else(off)?, (entry, channel), dropped));
            }
        }
        Ok(route)
    }

    fn unit_at(&self, tile: TileId, bundle: PortBundle, channel: u32) -> Option<StreamUnit> {
        match (bundle, tile.row, channel) {
            (Core, ..) => Some(StreamUnit::Core),
            (Dma, ..) => Some(StreamUnit::Dma(channel)),
            (Control, ..) => Some(StreamUnit::Control),
            (South, 0, 0) => Some(StreamUnit::Firmware),
            (South, 0, 2 | 3) if self.register(tile, SHIM_DEMUX) >> (2 * channel) & 3 == 1 => {
                Some(StreamUnit::Dma(channel - 2))
            }
            _ => None,
        }
    }
}

impl fmt::Display for StreamEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.unit {
            StreamUnit::Dma(channel) => write!(f, "DMA channel {channel} of {}", self.tile),
            StreamUnit::Core => write!(f, "the core of {}", self.tile),
            StreamUnit::Control => write!(f, "the control port of {}", self.tile),
            StreamUnit::Cascade => write!(f, "the cascade into {}", self.tile),
            StreamUnit::Trace(port) => write!(f, "trace unit {port} of {}", self.tile),
            StreamUnit::Firmware => f.write_str("the firmware"),
        }
    }
}
