//! The DMA programs that a device starts with.

use super::array::{header, on_tile};
use crate::aie::descriptor::{Descriptor, burst_code};
use crate::aie::model::{Architecture, Direction, Kind, MAX_REPEATS, Model, Tile};
use crate::aie::program::{Chain, HOLDERS, check_alignment, layout, span};
use crate::aie::read::{At, elements};
use crate::ir::{Op, ValueLike, ops_in};
use choir_compiler::Result;
use std::collections::HashSet;

pub fn holder(model: Model, op: Op<'_>) -> Result<()> {
    let tile = op.tile()?;
    let kind = HOLDERS.iter().position(|name| op.is(name)).unwrap_or_default();
    let fits = model.kind(tile) as usize == kind && model.has_dma(tile);
    on_tile(op, fits, ["shim tile with NOC connection", "MemTile", "core tile"][kind])?;
    op.require(!op.blocks().is_empty(), || "needs a body that ends in `aie.end`".into())?;
    let mut lasts = op.blocks().into_iter().filter_map(|block| ops_in(block).pop());
    if let Some(last) = lasts.find(|last| !matches!(last.name(), "aie.dma_start" | "aie.next_bd" | "aie.end")) {
        return Err(last.fault_with("is not an allowed terminator", "use `aie.dma_start`, `aie.next_bd` or `aie.end`"));
    }
    let (needed, limit) = (op.find("aie.dma_bd").len(), model.descriptors(tile) as usize);
    op.require(needed <= limit, || {
        format!("has more than {limit} blocks: it needs {needed} BDs, and {tile} has {limit}")
    })?;
    let starts = op.children_named("aie.dma_start");
    for (direction, way) in [(0, "input"), (1, "output")] {
        let starts = starts.iter().filter(|start| start.int("channel_dir") == direction);
        let used = starts.map(|start| start.int("channel_index")).collect::<HashSet<_>>().len();
        let limit = model.channels(tile) as usize;
        op.require(used <= limit, || {
            format!("uses more {way} channels than available on this tile, which has {limit}")
        })?;
    }
    for chain in Chain::all(model, op)? {
        chain.start.at_most("repeat_count", MAX_REPEATS)?;
        stays_local(&chain)?;
        if chain.start.flag("pad_value") {
            pad_value(model, chain.start, "pad_value", chain.channel.tile, chain.channel.direction)?;
        }
    }
    Ok(())
}

/// For a channel that pads with something other than zeros, which `op` says in `attribute`.
pub fn pad_value(model: Model, op: Op<'_>, attribute: &str, tile: Tile, direction: Direction) -> Result<()> {
    let only = |channels: &str| format!("{attribute} is only supported on {channels} DMA channels");
    op.require(model.kind(tile) == Kind::Memory, || only("memtile"))?;
    op.require(direction == Direction::Mm2s, || only("MM2S"))?;
    op.require(model.architecture == Architecture::Aie2p, || {
        format!("{attribute} requires the CONSTANT_PAD_VALUE register, which npu2 has and {} lacks", model.name)
    })
}

/// A memory tile's last two channels cannot reach its neighbours.
fn stays_local(chain: &Chain<'_>) -> Result<()> {
    let number = chain.channel.number;
    for &user in chain.transfers.iter().flat_map(|transfer| &transfer.block).filter(|_| number >= 4) {
        let Some(owner) = user.operands().first().and_then(|value| Op::defining(*value)) else { continue };
        if let Some(what @ ("buffer" | "lock")) = owner.name().strip_prefix("aie.")
            && owner.tile()? != chain.channel.tile
        {
            let message = format!("is reachable from DMA channel {number} and attempts to access a non-local {what}");
            let error = user.fault_with(message, "only channels 0 to 3 reach a neighbour");
            return Err(error.with(chain.start.note("channel")).with(owner.note(what)));
        }
    }
    Ok(())
}

/// An `aie.dma`, which has a region for each descriptor.
pub fn compact_chain(op: Op<'_>) -> Result<()> {
    let alone = op.parent().is_some_and(|holder| holder.blocks().len() == 1);
    op.require(alone, || "DMAOp can only appear in single block region".into())?;
    let one_each = op.blocks().into_iter().all(|block| ops_in(block).iter().any(|op| op.is("aie.dma_bd")));
    op.require(one_each, || "needs an `aie.dma_bd` in each region".into())
}

pub fn allocation(model: Model, op: Op<'_>) -> Result<()> {
    on_tile(op, model.kind(op.tile()?) == Kind::Shim, "shim tile")?;
    // A stream to the programmable logic has no DMA channel.
    if !op.flag("plio") {
        op.channel(model)?;
    }
    op.packet("packet").map_or(Ok(()), |packet| header(op, packet))
}

pub fn burst(model: Model, tile: Tile, op: Op<'_>) -> Result<()> {
    let bytes = op.int("burst_length");
    let refusal = "Burst length is only supported in Shim NOC tiles that are connected to the memory-mapped NOC.";
    op.require(bytes == 0 || model.kind(tile) == Kind::Shim && model.has_dma(tile), || refusal.into())?;
    burst_code(model, bytes).map(drop).at(op)
}

/// A task's descriptors follow other rules, and are checked as they are lowered.
pub fn transfer(model: Model, op: Op<'_>) -> Result<()> {
    let Some(holder) = op.ancestors().find(|op| HOLDERS.contains(&op.name())) else {
        return op.require(!op.has("iteration"), || "has an `iteration`; in a task, the fourth size does that".into());
    };
    let (tile, (offset, length)) = (holder.tile()?, span(op)?);
    op.require(length % 4 == 0, || {
        "transfer length must be multiple of 4 (i.e., represent 4 byte aligned address)".into()
    })?;
    let later = std::iter::successors(op.next(), |op| op.next()).any(|op| op.is("aie.dma_bd"));
    op.require(!later, || "shares its block with another; join the two with `aie.next_bd`".into())?;
    let buffer = op.made_by(0, if model.kind(tile) == Kind::Shim { "aie.external_buffer" } else { "aie.buffer" })?;
    let near = buffer.is("aie.external_buffer") || model.dma_window(tile, buffer.tile()?).is_some();
    op.require(near, || format!("uses a buffer beyond the DMA of {tile}"))?;
    let most = i64::from(model.descriptors(tile)) - 1;
    for (attribute, name) in [("bd_id", "bdId"), ("next_bd_id", "nextBdId")] {
        op.require((0..=most).contains(&op.int(attribute)), || format!("{name} attribute exceeds max: {most}"))?;
    }
    dimensions(model, tile, op, length)?;
    if let Some(iteration) = op.iteration() {
        op.require(!model.is_first_generation(), || "BD iteration is not supported on this target".into())?;
        layout(op)?.iterate(&mut Descriptor::new(model, tile), iteration).at(op)?;
    }
    if let Some(address) = buffer.number("address") {
        check_alignment(op, address.saturating_add(offset))?;
    }
    op.packet("packet").map_or(Ok(()), |packet| header(op, packet))?;
    burst(model, tile, op)
}

fn dimensions(model: Model, tile: Tile, op: Op<'_>, length: i64) -> Result<()> {
    let (layout, in_memory_tile) = (layout(op)?, model.kind(tile) == Kind::Memory);
    let (count, most) = (layout.dimensions.len(), if in_memory_tile { 4 } else { 3 });
    op.require(count <= most, || format!("Cannot give more than {most} dimensions on {tile}, and this has {count}"))?;
    if !layout.padding.is_empty() {
        op.require(in_memory_tile, || "Padding is supported only on MemTiles.".into())?;
        let mismatch = "Mismatch number of dimensions between padding(s) and wrap(s) and stride(s).";
        op.require(layout.padding.len() == count, || mismatch.into())?;
        let padded = layout.elements(count).saturating_mul(layout.element_bytes);
        op.require(padded <= length, || {
            format!("sends {padded} bytes with its padding, but its length is {length} bytes")
        })?;
    }
    if count == 0 {
        return Ok(());
    }
    layout.fill_for_program(&mut Descriptor::new(model, tile)).at(op)?;
    let (reach, size) = (layout.reach(), elements(op.input(0).r#type()).unwrap_or(i64::MAX));
    let refusal =
        || format!("Specified stride(s) and size(s) result in out of bounds access: element {reach} of {size}");
    op.require(reach < size, refusal)
}
