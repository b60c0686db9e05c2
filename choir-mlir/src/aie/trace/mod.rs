//! An `aie.trace`: which of a tile's trace units it sets up, and what it puts in that unit's registers.

mod events;

use super::model::{Direction, Kind, Model, Tile};
use super::ports::{End, Port};
use crate::ir::Op;
use choir_compiler::Result;
use std::collections::BTreeMap;

/// Offsets from a unit's first register.
pub const TIMER_CONTROL: u32 = 0;
pub const GENERATE_EVENT: u32 = 0x8;
pub const BROADCAST_SOURCES: u32 = 0x10;
const CONTROL: u32 = 0xD0;
const PACKET_HEADER: u32 = 0xD4;
const EVENTS: u32 = 0xE0;
const COMBINED_EVENTS: u32 = 0x400;
const COMBINING_LOGIC: u32 = 0x404;
const EDGES: u32 = 0x408;

/// Numbered as in the IR, and as the type of its packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    Core,
    CoreMemory,
    Shim,
    MemoryTile,
}

impl Unit {
    /// The address of one of its registers.
    pub fn register(self, tile: Tile, offset: u32) -> u32 {
        tile.address([0x3_4000, 0x1_4000, 0x3_4000, 0x9_4000][self as usize] + offset)
    }
}

/// The two moments of a trace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Start,
    Stop,
}

impl Moment {
    /// The event that a sequence raises in a shim to bring it about.
    pub fn shim_event(self) -> u32 {
        let name = if self == Self::Start { "USER_EVENT_1" } else { "USER_EVENT_0" };
        events::number(Unit::Shim, name).expect("a shim has two events for its user")
    }
}

pub struct Trace<'c> {
    pub op: Op<'c>,
    pub tile: Tile,
    pub unit: Unit,
    /// Its `aie.trace.packet`.
    pub packet: Option<Op<'c>>,
}

impl<'c> Trace<'c> {
    pub fn read(op: Op<'c>) -> Result<Self> {
        let tile = op.tile()?;
        let packet = op.children_named("aie.trace.packet").pop();
        let unit = match op.model().kind(tile) {
            Kind::Shim => Unit::Shim,
            Kind::Memory => Unit::MemoryTile,
            Kind::Core if packet.is_some_and(|it| it.int("type") == Unit::CoreMemory as i64) => Unit::CoreMemory,
            Kind::Core => Unit::Core,
        };
        Ok(Self { op, tile, unit, packet })
    }

    /// Its `aie.trace.start` or its `aie.trace.stop`.
    pub fn trigger(&self, moment: Moment) -> Result<Op<'c>> {
        let name = if moment == Moment::Start { "aie.trace.start" } else { "aie.trace.stop" };
        self.op.children_named(name).pop().ok_or_else(|| self.op.error(format!("trace is missing '{name}'"), ""))
    }

    /// The number of the event in one of `op`'s attributes.
    pub fn event(&self, op: Op<'c>, attribute: &str) -> Result<u32> {
        let name = op.string(attribute).unwrap_or_default();
        events::number(self.unit, name.rsplit("::").next().unwrap_or_default()).ok_or_else(|| {
            let unit = ["core", "mem", "shimtile", "memtile"][self.unit as usize];
            let help = format!("this traces the unit `{unit}` of {}, as its `aie.trace.packet` says", self.tile);
            op.error(format!("unknown trace event '{name}'"), help)
        })
    }

    /// `sender` is the shim that broadcasts, and it does not hear itself.
    fn trigger_event(&self, moment: Moment, sender: Tile) -> Result<u32> {
        let trigger = self.trigger(moment)?;
        let Some(channel) = trigger.number("broadcast") else { return self.event(trigger, "event") };
        let stem = if self.unit == Unit::Shim { "BROADCAST_A" } else { "BROADCAST" };
        let heard = events::number(self.unit, &format!("{stem}_{channel}")).expect("each unit has all 16");
        Ok(if self.tile == sender { moment.shim_event() } else { heard })
    }

    /// The port that an `aie.trace.port` watches. What a switch sends to is S2MM.
    pub fn port(op: Op<'c>) -> (End, Port) {
        let end = if Direction::numbered(op.int("direction")) == Direction::S2mm { End::Output } else { End::Input };
        (end, op.port("port", "channel"))
    }

    /// Each register that it sets, and the value. The one that may start it comes last.
    pub fn writes(&self, model: Model, id: i64, sender: Tile) -> Result<Vec<(u32, u32)>> {
        let register = |offset| self.unit.register(self.tile, offset);
        let mut words = BTreeMap::new();
        // Two registers in a row have a byte for each of eight slots.
        let mut set_slot = |first: u32, slot: u32, value: u32| {
            *words.entry(first + slot / 4 * 4).or_insert(0) |= value << (slot % 4 * 8);
        };
        let mut events = 0..;
        let start = self.trigger_event(Moment::Start, sender)?;
        let mut control = start << 16 | self.trigger_event(Moment::Stop, sender)? << 24;
        for op in self.op.children() {
            let slot = op.int("slot") as u32;
            match op.name() {
                "aie.trace.mode" if self.unit == Unit::Core => control |= op.int("mode") as u32,
                "aie.trace.event" => set_slot(register(EVENTS), events.next().unwrap_or(0), self.event(op, "event")?),
                "aie.trace.port" => {
                    let (end, port) = Self::port(op);
                    let value = model.port_number(self.tile, end, port) | u32::from(end == End::Output) << 5;
                    set_slot(model.port_selection_register(self.tile), slot, value);
                }
                "aie.trace.combo_event" => {
                    set_slot(register(COMBINING_LOGIC), slot, op.int("logic") as u32);
                    // The third combines the first two, and has no inputs to choose.
                    for (input, name) in (2 * slot..4).zip(["eventA", "eventB"]) {
                        set_slot(register(COMBINED_EVENTS), input, self.event(op, name)?);
                    }
                }
                "aie.trace.edge_event" => {
                    set_slot(register(EDGES), 2 * slot, self.event(op, "event")?);
                    set_slot(register(EDGES), 2 * slot + 1, (op.int("trigger") as u32) << 1);
                }
                _ => {}
            }
        }
        let kind = self.packet.map_or(self.unit as i64, |packet| packet.int("type"));
        words.insert(register(PACKET_HEADER), (kind << 12 | id) as u32);
        // The timers of all traces then count from one moment.
        if self.trigger(Moment::Start)?.has("broadcast") {
            words.insert(register(TIMER_CONTROL), start << 8);
        }
        Ok(words.into_iter().chain([(register(CONTROL), control)]).collect())
    }
}
