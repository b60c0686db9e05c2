//! Tasks, calls between sequences, and tokens.

use super::{Scopes, siblings};
use crate::aie::design::Design;
use crate::aie::fifo::Rearming;
use crate::aie::model::{Kind, MAX_LOCK_VALUE, MAX_REPEATS, Model, Tile};
use crate::aie::program::unreachable_blocks;
use crate::aie::read::{At, check_arguments, element_bytes, elements};
use crate::ir::{Op, ValueLike, ops_in};
use choir_compiler::Result;

pub fn check<'c>(design: &Design<'c>, scopes: &Scopes<'_, 'c>, op: Op<'c>) -> Result<()> {
    match op.name() {
        "aiex.dma_configure_task" | "aiex.dma_configure_task_for" => task(design, op),
        "aiex.dma_start_bd_chain" | "aiex.dma_start_bd_chain_for" => {
            let chain = design.names.find(op, "symbol", "aie.bd_chain");
            let chain = chain.ok_or_else(|| op.fault("symbol does not reference valid BD chain"))?;
            let on_tile = op.is("aiex.dma_start_bd_chain");
            let mut arguments = op.operands();
            arguments.truncate(arguments.len() - usize::from(on_tile));
            if on_tile {
                design.model.channel(op.tile_at(arguments.len())?, op.int("direction"), op.int("channel")).at(op)?;
            }
            op.at_most("repeat_count", MAX_REPEATS)?;
            check_arguments(op, &arguments, chain)
        }
        "aiex.configure" => configured(design, scopes, op).map(drop),
        "aiex.run" => run(design, scopes, op),
        "aiex.arg_slice" => slice(op),
        "aiex.set_lock" => {
            op.made_by(0, "aie.lock")?;
            op.require(!design.model.is_first_generation(), || "SetLockOp is not supported on AIE1.".into())?;
            let refusal = || format!("Lock value exceeds the maximum value of {MAX_LOCK_VALUE}, or is negative");
            op.require((0..=MAX_LOCK_VALUE).contains(&op.int("value")), refusal)
        }
        "aiex.core_reset" => {
            design.require_registers(op)?;
            let tile = op.tile()?;
            op.require(design.model.kind(tile) == Kind::Core, || format!("{tile} has no core to reset"))
        }
        "aiex.dma_channel_reset" => can_reset(design.model, op, op.channel(design.model)?.tile),
        "aiex.dma_channel_reset_for" => {
            design.require_registers(op)?;
            let known =
                ["aie.objectfifo", Rearming::NAME].iter().any(|it| design.names.find(op, "objfifo", it).is_some());
            op.require(known, || "names no object FIFO of this device".into())
        }
        "aiex.useToken" | "aiex.memcpy" => {
            let known = design.names.find(op, "tokenName", "aiex.token").is_some();
            op.require(known, || "names no `aiex.token` of this device".into())
        }
        _ => Ok(()),
    }
}

/// On a shim the same bit pauses the channel.
pub fn can_reset(model: Model, op: Op<'_>, tile: Tile) -> Result<()> {
    op.require(!model.is_first_generation(), || "is not supported on AIE1".into())?;
    op.require(model.kind(tile) != Kind::Shim, || format!("{tile} has no DMA channel reset, as it is a shim"))
}

fn task<'c>(design: &Design<'c>, op: Op<'c>) -> Result<()> {
    op.at_most("repeat_count", MAX_REPEATS)?;
    if let Some(last) = unreachable_blocks(op).into_iter().find_map(|block| ops_in(block).pop()) {
        let message = "Block ending in this terminator does not form a chain with entry block.";
        return Err(last.error(message, "lead to it with `aie.next_bd`"));
    }
    if op.is("aiex.dma_configure_task") {
        let tile = op.channel(design.model)?.tile;
        op.children_named("aie.dma_bd")
            .into_iter()
            .try_for_each(|transfer| super::dma::burst(design.model, tile, transfer))?;
    }
    Ok(())
}

/// The device that an `aiex.configure` loads.
fn configured<'c>(design: &Design<'c>, scopes: &Scopes<'_, 'c>, op: Op<'c>) -> Result<Op<'c>> {
    let name = op.reference("symbol").unwrap_or_default();
    let device = siblings(design, scopes).and_then(|names| names.get(&name));
    let device = device.ok_or_else(|| op.error(format!("No such device: '@{name}'"), ""))?;
    let (ours, theirs) = (design.model.name, device.model().name);
    if !device.is("aie.device") {
        Err(op.error(format!("Not a device: '@{name}'"), ""))
    } else if ours != theirs {
        Err(op.error(format!("Device types do not match: '{ours}' vs. '{theirs}'"), ""))
    } else {
        Ok(device)
    }
}

fn run<'c>(design: &Design<'c>, scopes: &Scopes<'_, 'c>, op: Op<'c>) -> Result<()> {
    let device = configured(design, scopes, op.parent().expect("its place was checked"))?;
    let callee = scopes
        .get(&device.id())
        .and_then(|callee| callee.names.find(op, "runtime_sequence_symbol", "aie.runtime_sequence"));
    callee.map(drop).ok_or_else(|| {
        let [device_name, name] =
            [device.symbol(), op.reference("runtime_sequence_symbol")].map(Option::unwrap_or_default);
        let error = op.error(format!("No such runtime sequence for device '{device_name}': '{name}'"), "");
        error.with(device.note(format!("This device does not have a '{name}' runtime sequence")))
    })
}

fn slice(op: Op<'_>) -> Result<()> {
    let (whole, part, offset, length) = (op.input(0), op.output(), op.int("offset"), op.int("length"));
    let [size, taken] = [whole, part].map(|memref| elements(memref.r#type()).unwrap_or(0));
    let inside = offset >= 0 && length > 0 && offset.saturating_add(length) <= size;
    op.require(inside, || format!("takes {length} elements from {offset} on, but there are {size}"))?;
    let sliced = length.saturating_mul(element_bytes(whole).at(op)?);
    let given = taken.saturating_mul(element_bytes(part).at(op)?);
    op.require(sliced == given, || format!("takes {sliced} bytes, but its result has {given}"))
}
