//! Tiles, cores, buffers, locks and cascades.

use crate::aie::model::{Kind, MAX_LOCK_VALUE, Model, Tile};
use crate::aie::ports::Bundle;
use crate::aie::program::{Action, HOLDERS, lock_value};
use crate::aie::read::{At, bits, elements, logical_kind};
use crate::ir::{Op, ValueLike, ops_in, uses};
use choir_compiler::Result;
use melior::ir::AttributeLike;

pub fn tile(model: Model, op: Op<'_>) -> Result<()> {
    let tile = model.tile(op.int("col"), op.int("row")).at(op)?;
    let switches = uses(op.output()).into_iter().filter(|(user, _)| user.is("aie.switchbox"));
    op.require(switches.count() <= 1, || "has more than one `aie.switchbox`".into())?;
    let allocates = op.has("allocation_scheme");
    op.require(!allocates || model.kind(tile) != Kind::Shim, || "Shim tiles cannot have an allocation scheme".into())?;
    let Some(id) = op.attribute("controller_id") else { return Ok(()) };
    let packet = op.packet("controller_id").ok_or_else(|| op.fault(format!("needs `#aie.packet_info`, not {id}")))?;
    header(op, packet)
}

pub fn logical_tile(model: Model, op: Op<'_>) -> Result<()> {
    let place = model.tile(op.int("col"), op.int("row")).at(op)?;
    let wanted = logical_kind(op);
    let suits = |tile: &Tile| (model.kind(*tile), model.has_dma(*tile)) == wanted;
    let name = ["CoreTile", "MemTile", "ShimNOCTile", "ShimPLTile"][op.int("tile_type") as usize];
    op.require(model.tiles().any(|tile| suits(&tile)), || {
        format!("tile type '{name}' does not exist on the target device")
    })?;
    op.require(!op.has("col") || !op.has("row") || suits(&place), || {
        format!(
            "declared logical tile type does not match the tile type at coordinates ({}, {})",
            place.column, place.row
        )
    })?;
    let allocates = op.has("allocation_scheme");
    op.require(!allocates || wanted.0 != Kind::Shim, || "Shim tiles cannot have an allocation scheme".into())
}

pub fn header(op: Op<'_>, [kind, id]: [i64; 2]) -> Result<()> {
    op.require((0..8).contains(&kind), || "Packet type field can only hold 3 bits.".into())?;
    op.require((0..32).contains(&id), || "Packet ID field can only hold 5 bits.".into())
}

/// Checks that `op` is on the kind of tile that `fits` accepts.
pub fn on_tile(op: Op<'_>, fits: bool, kind: &str) -> Result<()> {
    op.require(fits, || format!("failed to verify that op exists in a {kind}"))
}

pub fn core(model: Model, op: Op<'_>) -> Result<()> {
    let tile = op.tile()?;
    on_tile(op, model.kind(tile) == Kind::Core, "core tile")?;
    op.require(!op.blocks().is_empty(), || "needs a body that ends in `aie.end`".into())?;
    op.at_most("stack_size", model.memory_bytes(tile).into())?;
    let both = op.has("elf_file") && op.children().len() > 1;
    op.require(!both, || "has both an `elf_file` and code; with a file, its body is only `aie.end`".into())
}

pub fn buffer(model: Model, op: Op<'_>) -> Result<()> {
    on_tile(op, model.kind(op.tile()?) != Kind::Shim, "tile with local memory")?;
    let fits =
        op.attribute("initial_value").is_none_or(|values| elements(values.r#type()) == elements(op.output().r#type()));
    op.require(fits, || "has more or fewer initial values than elements".into())?;
    reachable(model, op)
}

pub fn lock(model: Model, op: Op<'_>) -> Result<()> {
    op.at_most("lockID", i64::from(model.locks(op.tile()?)) - 1)?;
    op.at_most("init", MAX_LOCK_VALUE)?;
    reachable(model, op)
}

/// Checks that only its own tile and that tile's neighbours use a buffer or a lock.
fn reachable(model: Model, op: Op<'_>) -> Result<()> {
    let owner = op.tile()?;
    for (user, _) in uses(op.output()).into_iter().rev() {
        let is_placed =
            |op: &Op<'_>| op.is("aie.core") || op.is("aiex.dma_configure_task") || HOLDERS.contains(&op.name());
        let Some(place) = user.ancestors().find(is_placed) else {
            let unplaced = ["aie.bd_chain", "aie.runtime_sequence"].iter().any(|name| user.inside(name).is_some());
            if unplaced || user.parent().is_some_and(super::is_scope) {
                continue;
            }
            return Err(op.fault("is accessed outside of a tile").with(user.note("user")));
        };
        let tile = place.tile()?;
        if model.contains(tile) && model.window(tile, owner).is_none() {
            let [here, there] = [owner, tile].map(|tile| format!("Column {} and Row {}", tile.column, tile.row));
            let message = format!("in {here} is accessed from an unreachable tile in {there}");
            return Err(op.fault_with(message, "move the data there with a DMA").with(user.note("user")));
        }
    }
    Ok(())
}

pub fn use_lock(model: Model, op: Op<'_>) -> Result<()> {
    op.require(!op.parent().is_some_and(super::is_scope), || "must be used in a core or memory operation.".into())?;
    let counts = Action::of(op) == Action::AcquireAtLeast;
    op.require(!counts || !model.is_first_generation(), || "AcquireGreaterEqual is not supported in AIE1.".into())?;
    let beyond = || format!("has a value beyond the limit of {MAX_LOCK_VALUE}");
    op.require(lock_value(op).abs() <= MAX_LOCK_VALUE, beyond)?;
    let Some(holder) = op.ancestors().find(|op| HOLDERS.contains(&op.name())) else { return Ok(()) };
    let refusal = "lock value in a DMA/BD block must be a compile-time constant (defined by an arith.constant)";
    op.require(op.is_settled(), || refusal.into())?;
    let (lock, tile) = (op.made_by(0, "aie.lock")?, holder.tile()?);
    if model.is_first_generation() {
        let one = ops_in(op.block()).iter().all(|other| !other.is("aie.use_lock") || other.input(0) == op.input(0));
        op.require(one, || "used in a DMA block that have multiple locks. An AIE1 BD has one".into())?;
    }
    let releases = |step: Op<'_>| Action::of(step) == Action::Release;
    let mut steps = ops_in(op.block()).into_iter().filter(|step| step.is("aie.use_lock"));
    let one_value = steps.all(|step| releases(step) != releases(op) || lock_value(step) == lock_value(op));
    op.require(one_value, || "has multiple states in its block, but a BD acquires one and releases one".into())?;
    op.require(model.dma_window(tile, lock.tile()?).is_some(), || format!("uses a lock beyond the DMA of {tile}"))
}

pub fn cascade(model: Model, op: Op<'_>) -> Result<()> {
    let tiles = (0..op.operands().len()).map(|index| op.tile_at(index)).collect::<Result<Vec<_>>>()?;
    for (kind, name) in [(Kind::Shim, "shimTile"), (Kind::Memory, "memTile")] {
        let none = tiles.iter().all(|tile| model.kind(*tile) != kind);
        op.require(none, || format!("{name} row has no cascade stream interface"))?;
    }
    if let [from, to] = tiles[..] {
        return op.require(from.column.abs_diff(to.column) + from.row.abs_diff(to.row) == 1, || {
            "tiles must be adjacent".into()
        });
    }
    let architecture = model.architecture;
    op.require(!model.is_first_generation(), || format!("cascade not supported in {architecture}"))?;
    for (way, sides) in [("input", [Bundle::North, Bundle::West]), ("output", [Bundle::South, Bundle::East])] {
        let refusal = || format!("{way} direction of cascade must be {} or {} on {architecture}", sides[0], sides[1]);
        op.require(sides.contains(&Bundle::numbered(op.int(&format!("{way}Dir")))), refusal)?;
    }
    Ok(())
}

pub fn cascade_word(model: Model, op: Op<'_>) -> Result<()> {
    let (width, architecture) = (if model.is_first_generation() { 384 } else { 512 }, model.architecture);
    if op.is("aie.get_cascade") {
        op.require(bits(op.output().r#type()) == Some(width), || format!("must be a {width}-bit type"))
    } else {
        let refusal = || format!("type must match architecture cascade width ({width} bits in {architecture})");
        op.require(bits(op.input(0).r#type()) == Some(width), refusal)
    }
}
