//! Checks the pushes, pops and frees on both ends of a pipe, and infers `nosplit` from them.

use crate::ascend::chip::layouts;
use crate::ascend::syntax::{core_of, count, flag, function_of, generation, mask, split, tile};
use crate::ir::Op;
use choir_abi::ascend::{Direction, Generation, Split, Tile};
use choir_abi::mlir::Scalar;
use choir_compiler::{Error, Result};

/// What a push and a pop must agree on.
#[derive(PartialEq)]
struct Entry {
    direction: Direction,
    /// An odd split leaves the halved extent open.
    whole: [Option<u64>; 2],
    element: Scalar,
    /// Where the push itself divides the entry between the vector cores.
    division: Option<Split>,
}

struct Transfer<'c> {
    op: Op<'c>,
    tile: Tile,
    entry: Entry,
}

/// Gives the pair's `nosplit`, and adds to `misfits` the pushes whose layouts a chip refuses.
pub(super) fn run(ends: [Op<'_>; 2], misfits: &mut Vec<Error>) -> Result<bool> {
    let mut transfers = Vec::new();
    for end in ends {
        let is_transfer = |op: &Op<'_>| ["pto.tpush", "pto.tpop", "pto.tfree"].contains(&op.name());
        let ops = function_of(end)?.walk().into_iter().filter(is_transfer);
        transfers.extend(ops.filter(|op| op.operands().last() == end.results().first()));
    }
    let nosplit = infer_nosplit(ends, &transfers)?;

    let (mut pushed, mut popped) = (Vec::new(), Vec::new());
    for op in transfers {
        let (core, is_push) = (core_of(op)?, op.is("pto.tpush"));
        let direction = if is_push { core.sends() } else { core.receives() };
        if !direction.is_in(mask(ends[0])) {
            let message = format!("this goes from {}, a direction that its pipe does not enable", direction.name());
            return Err(op.error(message, "set `dir_mask = 3` at both ends"));
        }
        let [value, _] = op.operands()[..] else { continue };
        let tile = tile(op, value)?;
        check_tile(op, &tile, direction, is_push, count(ends[0], "slot_size"))?;
        let split = split(op);
        let is_open = |axis| split.is_odd() && split.axis() == Some(axis);
        let whole = [0, 1].map(|axis| (!is_open(axis)).then_some(tile.whole(split)[axis]));
        let division = (generation(op) == Generation::A5 || split.is_odd()).then_some(split);
        let entry = Entry { direction, whole, element: tile.element, division };
        if is_push { &mut pushed } else { &mut popped }.push(Transfer { op, tile, entry });
    }

    for Transfer { op, entry, .. } in &popped {
        let mut offered = pushed.iter().filter(|push| push.entry.direction == entry.direction).peekable();
        if offered.peek().is_some() && offered.all(|push| push.entry != *entry) {
            let shape = entry.whole.map(|extent| extent.map_or("?".into(), |extent| extent.to_string())).join("x");
            return Err(op.error(
                format!("this pops an entry of {shape}, and nothing pushes that shape and element type with a split that suits"),
                "the cube's tile is the whole entry; a vector core's has half the rows for `split = 1`, and half the \
                 columns for `split = 2`",
            ));
        }
    }
    for Transfer { op, tile, entry } in &pushed {
        if entry.direction == Direction::ToCube && generation(*op) == Generation::A5 {
            let takers: Vec<_> = popped.iter().filter(|pop| pop.entry == *entry).map(|pop| pop.tile).collect();
            misfits.extend(layouts::check_direct_push(tile, &takers).err().map(|refusal| refusal.at(*op)));
        }
    }
    Ok(nosplit)
}

fn infer_nosplit(ends: [Op<'_>; 2], transfers: &[Op<'_>]) -> Result<bool> {
    let is_whole = |op: &Op<'_>| split(*op) == Split::Whole;
    let inferred = transfers.first().map(is_whole);
    if let Some(op) = transfers.iter().find(|op| Some(is_whole(op)) != inferred) {
        let help = "the pushes, pops and frees at both ends all have `split = 0`, or none has";
        return Err(op.error("this pipe mixes `split = 0` with other splits", help));
    }
    let nosplit = inferred.or(ends.iter().find_map(|end| flag(*end, "nosplit"))).unwrap_or(false);
    let Some(end) = ends.into_iter().find(|end| flag(*end, "nosplit") == Some(!nosplit)) else { return Ok(nosplit) };
    let what = if inferred.is_some() { "the splits of the pipe's transfers" } else { "the other end" };
    Err(end.error(format!("`nosplit = {}` contradicts {what}", !nosplit), "leave `nosplit` out, and it is inferred"))
}

fn check_tile(op: Op<'_>, tile: &Tile, direction: Direction, is_push: bool, slot_size: u64) -> Result<()> {
    let (split, wanted) = (split(op), if is_push { direction.source() } else { direction.ring() });
    let whole @ [rows, columns] = if split.is_odd() { tile.shape } else { tile.whole(split) };
    let is_uneven = !split.is_odd() && split.axis().is_some_and(|axis| !whole[axis].is_multiple_of(2));
    let bytes = Tile { shape: whole, ..*tile }.bytes();
    let is_dealt = direction == Direction::ToVector && generation(op) == Generation::A5 && split != Split::Whole;
    let (message, help) = if tile.space != wanted {
        let (from, to) = (direction.source().name(), direction.ring().name());
        (
            format!(
                "a pipe from {} carries `{from}` to `{to}`, and this tile is in `{}`",
                direction.name(),
                tile.space.name()
            ),
            format!("use a tile in `{}`", wanted.name()),
        )
    } else if bytes > slot_size {
        (
            format!("an entry of {rows}x{columns} takes {bytes} bytes, and `slot_size` is {slot_size}"),
            "`slot_size` is the size of the whole tile, before it is split".into(),
        )
    } else if is_uneven {
        (
            format!("`split = {}` cannot halve a tile of {rows}x{columns}", split as u8),
            format!("make that extent even, or write `split = {}`", split as u8 + 2),
        )
    } else if is_dealt && tile.element.size() != 4 {
        ("A5 splits only 32-bit elements from cube to vector".into(), "use f32 or i32, or `split = 0`".into())
    } else if is_dealt && split == Split::Columns && columns % 32 != 0 {
        (
            format!("A5 cannot split {columns} columns from cube to vector"),
            "make them a multiple of 32, or use `split = 1`".into(),
        )
    } else {
        return Ok(());
    };
    Err(op.error(message, help))
}
