//! Gives each tile and reserved buffer an address in its memory.
//!
//! A tile lives from its first use to its last, and tiles that do not live together share memory. A reserved
//! buffer or a ring shares with nothing, since the peer may write it at any time.

use super::add_scratch;
use crate::ascend::buffers::{self, IMPORT, RESERVE};
use crate::ascend::syntax::{addresses, core_of, count, generation, is_pipe, ring_bytes, tile};
use crate::ir::{Builder, Op, ValueLike, constant, uses};
use choir_abi::ascend::Space;
use choir_compiler::Result;
use std::collections::HashMap;
use std::ops::Range;

struct Taken {
    space: Space,
    bytes: Range<u64>,
    /// The position of the last operation that needs it.
    until: usize,
}

const ALWAYS: usize = usize::MAX;
const SCRATCH: &str = "reduction's scratch";

pub(super) fn run(root: Op<'_>) -> Result<()> {
    root.find("func.func").into_iter().try_for_each(plan_function)
}

fn plan_function(function: Op<'_>) -> Result<()> {
    let (fixed, automatic): (Vec<_>, Vec<_>) =
        function.find(RESERVE).into_iter().partition(|buffer| buffer.has("base"));
    let mut live = Vec::new();
    for buffer in fixed {
        let space = buffers::location(buffer)?;
        let bytes = checked(buffer, space, count(buffer, "base") as i64, count(buffer, "size"))?;
        if overlaps(&live, space, &bytes) {
            return Err(buffer.error("this buffer overlaps another", "change its `base`, or write `auto = true`"));
        }
        live.push(Taken { space, bytes, until: ALWAYS });
    }

    let mut tiles = function.find("pto.alloc_tile");
    let address = |op: Op<'_>| !op.segments()[0].is_empty();
    if let Some(op) = tiles.iter().find(|op| address(**op) != address(tiles[0])) {
        return Err(op.error("only some tiles of this function have `addr`", "give it to all of them, or to none"));
    }
    let is_placed_by_hand = tiles.first().is_some_and(|op| address(*op));
    let mut scratch = add_scratch::run(function)?;
    let added: Vec<_> = scratch.iter().map(|op| op.id()).collect();
    if !is_placed_by_hand {
        tiles.append(&mut scratch);
    }
    let unplaced = tiles.iter().chain(&scratch).filter(|op| !address(**op)).map(|op| Ok(tile(*op, op.output())?.space));
    let to_fill = unplaced.chain(automatic.iter().copied().map(buffers::location)).collect::<Result<Vec<_>>>()?;
    for pipe in function.walk().into_iter().filter(is_pipe) {
        live.extend(plain_ring(pipe, &to_fill)?);
    }

    let (lifetimes, mut ever, mut chosen) = (Lifetimes::new(function), Vec::new(), Vec::new());
    tiles.sort_by_cached_key(|op| lifetimes.of(*op).map_or(0, |lifetime| lifetime.start));
    for op in tiles {
        let tile = tile(op, op.output())?;
        let space = tile.space;
        let bytes = match op.segments()[0].first().map(|address| constant(*address)) {
            Some(Some(address)) => Some(checked(op, space, address, tile.bytes())?)
                .filter(|bytes| !overlaps(&live, space, bytes))
                .ok_or_else(|| op.error("this tile overlaps a reserved buffer or a ring", "choose another address"))?,
            Some(None) if !scratch.is_empty() => {
                let message = "this reduction's scratch cannot be kept apart from a computed `addr`";
                return Err(scratch[0].error(message, "give it a second input, with the shape of the first"));
            }
            Some(None) if to_fill.contains(&space) => {
                let help = "make `addr` a constant, or give the buffer `auto = false` and a `base`";
                return Err(op.error("a buffer with `auto = true` cannot be kept apart from a computed `addr`", help));
            }
            Some(None) => continue,
            None => {
                let lifetime = lifetimes.of(op)?;
                live.retain(|taken| taken.until >= lifetime.start);
                let what = if added.contains(&op.id()) { SCRATCH } else { "tile" };
                let bytes = first_gap(op, what, space, tile.bytes(), &live)?;
                live.push(Taken { space, bytes: bytes.clone(), until: lifetime.end });
                chosen.push((op, bytes.start));
                bytes
            }
        };
        ever.push(Taken { space, bytes, until: ALWAYS });
    }

    // Among tiles that were placed by hand. Each lasts for one operation, so they share with one another.
    live.append(&mut ever);
    for op in scratch {
        let bytes = first_gap(op, SCRATCH, Space::Vec, tile(op, op.output())?.bytes(), &live)?;
        chosen.push((op, bytes.start));
        ever.push(Taken { space: Space::Vec, bytes, until: ALWAYS });
    }

    live.extend(ever);
    for buffer in automatic {
        let space = buffers::location(buffer)?;
        let bytes = first_gap(buffer, "buffer", space, count(buffer, "size"), &live)?;
        buffer.set_i32("base", bytes.start as i64);
        buffer.set("automatic", "false");
        live.push(Taken { space, bytes, until: ALWAYS });
    }
    chosen.into_iter().for_each(|(op, address)| set_address(op, address));
    Ok(())
}

/// What a pipe's ring takes of this core's memory, if no buffer stands for it. `to_fill` has the memories in which
/// something is yet to be placed.
fn plain_ring(pipe: Op<'_>, to_fill: &[Space]) -> Result<Option<Taken>> {
    let direction = core_of(pipe)?.receives();
    let is_plain = |address| Op::defining(address).is_none_or(|op| ![RESERVE, IMPORT].contains(&op.name()));
    let own = addresses(pipe).into_iter().find(|ring| ring.0 == direction && is_plain(ring.1));
    let space = direction.ring();
    match own.map(|(_, address)| constant(address)) {
        Some(Some(address)) => {
            Ok(Some(Taken { space, bytes: checked(pipe, space, address, ring_bytes(pipe))?, until: ALWAYS }))
        }
        Some(None) if to_fill.contains(&space) => Err(pipe.error(
            format!("nothing can be placed in `{}` beside a ring whose address is computed", space.name()),
            "take the address from `pto.reserve_buffer` or a constant, or give every tile and buffer its own",
        )),
        _ => Ok(None),
    }
}

fn overlaps(taken: &[Taken], space: Space, bytes: &Range<u64>) -> bool {
    taken.iter().any(|other| other.space == space && other.bytes.start < bytes.end && bytes.start < other.bytes.end)
}

fn checked(op: Op<'_>, space: Space, address: i64, bytes: u64) -> Result<Range<u64>> {
    space.range(generation(op), address, bytes).map_err(|why| op.error(why, "choose another address"))
}

fn first_gap(op: Op<'_>, what: &str, space: Space, bytes: u64, taken: &[Taken]) -> Result<Range<u64>> {
    let mut ranges: Vec<_> = taken.iter().filter(|taken| taken.space == space).map(|taken| &taken.bytes).collect();
    ranges.sort_by_key(|range| range.start);
    let mut start: u64 = 0;
    for range in ranges {
        if start.saturating_add(bytes) > range.start {
            start = start.max(range.end.next_multiple_of(space.alignment()));
        }
    }
    let (generation, name) = (generation(op), space.name());
    space.range(generation, start as i64, bytes).map_err(|_| {
        let (capacity, generation) = (space.capacity(generation), generation.name());
        let message =
            format!("this {what} of {bytes} bytes does not fit in `{name}`, which has {capacity} on {generation}");
        let rest = if start == 0 { String::new() } else { format!("others take up to byte {start}; ") };
        op.error(message, format!("{rest}make the tiles smaller, or use fewer at a time"))
    })
}

/// The positions, in the order of the text, that each operation and all that it holds take.
struct Lifetimes(HashMap<usize, Range<usize>>);

impl Lifetimes {
    fn new(function: Op<'_>) -> Self {
        let mut spans: HashMap<usize, Range<usize>> = HashMap::new();
        for (position, op) in function.walk().into_iter().enumerate().rev() {
            let end = op.children().last().map_or(position, |last| spans[&last.id()].end);
            spans.insert(op.id(), position..end);
        }
        Self(spans)
    }

    /// A use in a loop counts for the whole loop. A tile that nothing uses lasts as long as its region.
    fn of(&self, allocation: Op<'_>) -> Result<Range<usize>> {
        let parent = allocation.parent().unwrap_or(allocation);
        if parent.blocks().len() > 1 && !parent.is("scf.if") {
            return Err(allocation.error("tiles cannot be placed among `cf` branches", "use `scf.for` and `scf.if`"));
        }
        let mut spans = Vec::new();
        for (user, _) in uses(allocation.output()) {
            if user.dialect() != "pto" {
                let help = "allocate it before the branch or the loop, and use it by its name";
                return Err(user.error(format!("a tile cannot pass through `{}`", user.name()), help));
            }
            let outermost = user.ancestors().find(|op| op.parent() == Some(parent)).unwrap_or(user);
            spans.push(self.0[&outermost.id()].clone());
        }
        let all = spans.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        Ok(all.unwrap_or(self.0[&allocation.id()].start..self.0[&parent.id()].end))
    }
}

fn set_address(op: Op<'_>, address: u64) {
    let (code, groups) = (Builder::before(op), op.segments());
    let placed = code.op("pto.alloc_tile", &[]).segments(&[&[code.int("i64", address as i64)], &groups[1], &groups[2]]);
    op.replace(&[placed.value(op.output().r#type())]);
}
