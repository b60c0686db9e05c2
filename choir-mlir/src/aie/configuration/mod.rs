//! The register writes that set up a physical design, in the order in which they must happen.

pub mod elf;
mod switches;

use super::design::Design;
use super::model::{Channel, Direction, Kind, Model, Tile};
use super::ports::Bundle;
use super::program::{Chain, HOLDERS, Transfer, descriptor_id, extent, layout, lock_id, span};
use super::read::{At, contents, words};
use super::registers::{CASCADE, CORE_CONTROL, CORE_ENABLE, RESET, task};
use super::write::Write;
use crate::ir::{Op, ops_in};
use choir_compiler::Result;
use std::collections::HashMap;

/// What a write sets up. They are in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Program,
    CoreReset,
    Locks,
    Data,
    PadValue,
    Dma,
    Switch,
    Cascade,
    CoreEnable,
}

pub struct Step {
    pub part: Part,
    pub tile: Tile,
    pub write: Write,
}

/// Gives the writes that load a core's program.
type Loader<'a> = dyn Fn(Op<'_>) -> Result<Vec<Write>> + 'a;

pub struct Configuration {
    pub model: Model,
    pub steps: Vec<Step>,
}

/// Takes the DMA channels of a tile into reset, or out of it.
pub fn hold_channels(model: Model, tile: Tile, held: bool) -> impl Iterator<Item = Write> {
    let channels = move |direction| (0..model.channels(tile)).map(move |number| Channel { tile, direction, number });
    let write = move |channel| set_bit(model.control_register(channel), RESET, held);
    [Direction::S2mm, Direction::Mm2s].into_iter().flat_map(channels).map(write)
}

pub fn set_bit(address: u32, mask: u32, on: bool) -> Write {
    Write::Masked { address, mask, value: if on { mask } else { 0 } }
}

pub fn clear_locks(model: Model, tile: Tile) -> impl Iterator<Item = Write> {
    (0..model.locks(tile)).map(move |id| Write::Word { address: model.lock_register(tile, id), value: 0 })
}

impl Configuration {
    pub fn of(design: &Design<'_>) -> Result<Self> {
        Self::with_programs(design, &|core| elf::load(design.model, core))
    }

    pub fn with_programs(design: &Design<'_>, program: &Loader<'_>) -> Result<Self> {
        design.require_registers(design.op)?;
        let mut configuration = Self { model: design.model, steps: Vec::new() };
        for op in design.op.children().into_iter().filter(|op| !op.is("aie.runtime_sequence")).flat_map(Op::walk) {
            configuration.add(op, program)?;
        }
        configuration.steps.sort_by_key(|step| step.part);
        Ok(configuration)
    }

    /// The writes of one part of one tile.
    pub fn writes(&self, part: Part, tile: Tile) -> Vec<&Write> {
        self.steps.iter().filter(|step| (step.part, step.tile) == (part, tile)).map(|step| &step.write).collect()
    }

    fn push(&mut self, part: Part, tile: Tile, writes: impl IntoIterator<Item = Write>) {
        self.steps.extend(writes.into_iter().map(|write| Step { part, tile, write }));
    }

    fn add(&mut self, op: Op<'_>, program: &Loader<'_>) -> Result<()> {
        let model = self.model;
        match op.name() {
            "aie.core" => self.core(op, program(op)?)?,
            "aie.lock" if op.has("init") => {
                let address = model.lock_register(op.tile()?, lock_id(op, op)?);
                self.push(Part::Locks, op.tile()?, [Write::Word { address, value: op.int("init") as u32 }]);
            }
            "aie.buffer" if let Some(values) = op.attribute("initial_value") => {
                let (tile, (start, size)) = (op.tile()?, extent(op, op)?);
                let bytes = contents(values, size as usize).at(op)?;
                self.push(Part::Data, tile, store(tile.address(start as u32), &bytes));
            }
            name if HOLDERS.contains(&name) => self.dma(op)?,
            "aie.switchbox" => self.push(Part::Switch, op.tile()?, switches::switch(model, op)?),
            "aie.shim_mux" => self.push(Part::Switch, op.tile()?, switches::multiplexer(op)?),
            "aie.configure_cascade" => {
                let is = |name, side| u32::from(Bundle::numbered(op.int(name)) == side);
                let value = is("inputDir", Bundle::West) | is("outputDir", Bundle::East) << 1;
                self.push(Part::Cascade, op.tile()?, [Write::Word { address: op.tile()?.address(CASCADE), value }]);
            }
            "aie.objectfifo"
            | "aie.logical_tile"
            | "aie.flow"
            | "aie.packet_flow"
            | "aie.cascade_flow"
            | "aie.shim_switchbox"
            | "aiex.multicast"
            | "aiex.broadcast_packet"
            | "aiex.connection"
            | "aiex.route"
            | "aiex.memcpy"
            | "aiex.useToken" => {
                return Err(
                    op.fault_with("has no registers", "lower it to buffers, locks, DMA programs and switches first")
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn core(&mut self, op: Op<'_>, program: Vec<Write>) -> Result<()> {
        let (model, tile) = (self.model, op.tile()?);
        let control = tile.address(CORE_CONTROL);
        self.push(Part::Program, tile, [set_bit(control, CORE_ENABLE, false)]);
        self.push(Part::Program, tile, hold_channels(model, tile, true));
        self.push(Part::Program, tile, program);
        self.push(Part::Program, tile, hold_channels(model, tile, false));
        self.push(Part::CoreReset, tile, [set_bit(control, RESET, true), set_bit(control, RESET, false)]);
        self.push(Part::CoreReset, tile, clear_locks(model, tile));
        self.push(Part::CoreEnable, tile, [set_bit(control, CORE_ENABLE, true)]);
        Ok(())
    }

    fn dma(&mut self, holder: Op<'_>) -> Result<()> {
        let (model, tile) = (self.model, holder.tile()?);
        let is_idle = |lock: &Op<'_>| !ops_in(lock.block()).iter().any(|op| op.is("aie.dma_bd"));
        if let Some(lock) = holder.find("aie.use_lock").into_iter().find(is_idle) {
            return Err(
                lock.fault_with("is in a block with no `aie.dma_bd`", "a DMA uses locks only around a transfer")
            );
        }
        let (chains, mut owners) = (Chain::all(model, holder)?, HashMap::new());
        for chain in &chains {
            for transfer in &chain.transfers {
                let id = descriptor_id(model, chain.channel, transfer.op)?;
                let words = descriptor_words(model, chain.channel, transfer)?;
                match owners.insert(id, transfer.op) {
                    None => self.push(
                        Part::Dma,
                        tile,
                        [Write::Block { address: model.descriptor_register(tile, id), words }],
                    ),
                    Some(owner) => {
                        transfer.op.require(owner == transfer.op, || format!("shares BD {id} with another"))?
                    }
                }
            }
        }
        for Chain { start, channel, transfers } in &chains {
            let Some(first) = transfers.first() else { continue };
            let pad = Write::Word { address: model.pad_register(*channel), value: start.int("pad_value") as u32 };
            self.push(Part::PadValue, tile, start.flag("pad_value").then_some(pad));
            let token = model.kind(tile) == Kind::Shim && channel.direction == Direction::S2mm;
            let value = task(descriptor_id(model, *channel, first.op)?, start.int("repeat_count") as u32, token);
            self.push(Part::Dma, tile, [Write::Word { address: model.queue_register(*channel), value }]);
        }
        Ok(())
    }
}

fn descriptor_words(model: Model, channel: Channel, transfer: &Transfer<'_>) -> Result<Vec<u32>> {
    let (op, mut descriptor) = (transfer.op, transfer.descriptor(model, channel)?);
    let layout = layout(op)?;
    let pads = layout.padding.iter().any(|zeros| *zeros != [0, 0]);
    op.require(!pads || channel.direction == Direction::Mm2s, || "pads, which only an MM2S channel can do".into())?;
    if !layout.dimensions.is_empty() {
        layout.fill_for_program(&mut descriptor).at(op)?;
    }
    if let Some(iteration) = op.iteration() {
        layout.iterate(&mut descriptor, iteration).at(op)?;
    }
    if let Ok(external) = op.made_by(0, "aie.external_buffer") {
        let address = external.int("address").saturating_add(span(op)?.0);
        descriptor.set("buffer_offset", address as u32);
        descriptor.set("address_high", address >> 32);
    } else {
        transfer.aim(model, channel, op.made_by(0, "aie.buffer")?, &mut descriptor)?;
    }
    descriptor.encode(0).at(op)
}

/// Writes bytes at any address, and leaves alone the rest of the words at either end.
fn store(address: u32, bytes: &[u8]) -> Vec<Write> {
    let (head, rest) = bytes.split_at((address.wrapping_neg() as usize % 4).min(bytes.len()));
    let (middle, tail) = rest.split_at(rest.len() / 4 * 4);
    let partial = |address: u32, bytes: &[u8]| {
        let [mask, value] = [&[0xFF; 4][..bytes.len()], bytes].map(|bytes| words(bytes)[0] << (8 * (address % 4)));
        Write::Masked { address: address & !3, mask, value }
    };
    let start = address + head.len() as u32;
    let writes = [
        (!head.is_empty()).then(|| partial(address, head)),
        (!middle.is_empty()).then(|| Write::Block { address: start, words: words(middle) }),
        (!tail.is_empty()).then(|| partial(start + middle.len() as u32, tail)),
    ];
    writes.into_iter().flatten().collect()
}
