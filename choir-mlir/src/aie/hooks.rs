//! What the dialect's C++ asks of us: the names of results, and the one canonicalisation.

use super::model::Kind;
use super::program::follow;
use super::read::coordinates;
use crate::ir::{Op, constant, id, last_in, ops_in};
use melior::ir::Identifier;
use mlir_sys::{MlirIdentifier, MlirOperation};

/// # Safety
/// `op` must be a live operation.
#[unsafe(no_mangle)]
unsafe extern "C" fn choir_aie_result_name(op: MlirOperation) -> MlirIdentifier {
    // SAFETY: as the caller promises.
    let op = unsafe { Op::from_raw(op) };
    Identifier::new(&op.context(), &op.symbol().or_else(|| place_name(op)).unwrap_or_default()).to_raw()
}

fn place_name(op: Op<'_>) -> Option<String> {
    if op.is("aie.logical_tile") {
        let kind = ["core", "mem", "shim_noc", "shim_pl"].get(op.int("tile_type") as usize)?;
        return Some(format!("logical_{kind}"));
    }
    let is_tile = op.is("aie.tile");
    let tile =
        coordinates(if is_tile { op } else { Op::defining(*op.operands().first()?).filter(|op| op.is("aie.tile"))? });
    let stem = match op.model().kind(tile) {
        Kind::Shim if is_tile && op.model().has_dma(tile) => "shim_noc_tile",
        Kind::Shim if is_tile => "shim_pl_tile",
        Kind::Memory if is_tile => "mem_tile",
        _ => op.name().strip_prefix("aie.")?,
    };
    Some(format!("{stem}_{}_{}", tile.column, tile.row))
}

/// Closes a ring of descriptors that repeats itself after its first period, which frees the rest.
///
/// # Safety
/// `start` must be a live `aie.dma_start`.
#[unsafe(no_mangle)]
unsafe extern "C" fn choir_aie_shorten_ring(start: MlirOperation) -> bool {
    // SAFETY: as the caller promises.
    let start = unsafe { Op::from_raw(start) };
    let (blocks, Some(entry)) = follow(start.successors()[0]) else { return false };
    let ring = &blocks[entry..];
    let step = |block| {
        let steps = ops_in(block).into_iter().filter(|op| !op.is("aie.next_bd") && !op.is("arith.constant"));
        let operands = |op: Op<'_>| Vec::from_iter(op.operands().into_iter().map(|it| constant(it).ok_or(id(it))));
        steps.map(|op| (op.name(), operands(op), op.attributes().collect::<Vec<_>>())).collect::<Vec<_>>()
    };
    let steps: Vec<_> = ring.iter().copied().map(step).collect();
    let repeats = |period: &usize| ring.len() % period == 0 && steps[*period..] == steps[..ring.len() - period];
    let Some(period) = (1..ring.len()).find(repeats) else { return false };
    last_in(ring[period - 1]).set_successor(0, ring[0]);
    true
}
