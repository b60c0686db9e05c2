//! Fills in the operands that front-end initialisers leave out.
//!
//! A consumer with no address gets a buffer of its own. A producer with none imports the buffer of the pipe that has
//! the same `id` on the other kind of core.

use crate::ascend::buffers::{self, IMPORT, RESERVE};
use crate::ascend::syntax::{callers, core_of, count, function_of, generation, mask, ring_bytes};
use crate::ir::{Builder, Op, Value};
use choir_abi::ascend::{Direction, Generation};
use choir_compiler::Result;
use std::collections::HashMap;

const OPERAND_NAMES: [&str; 2] = ["c2v_consumer_buf", "v2c_consumer_buf"];

/// Where one end of a pipe has its rings.
#[derive(Clone, Copy)]
pub(super) struct Rings<'c> {
    /// On A2/A3.
    pub global: Option<Value<'c>>,
    /// The consumer's address, which is there for each direction that is enabled.
    pub local: [Option<Value<'c>>; 2],
}

/// Gives the rings of each initialiser, by its identity.
pub(super) fn run<'c>(root: Op<'c>, initialisers: &[Op<'c>]) -> Result<HashMap<usize, Rings<'c>>> {
    let mut all = HashMap::new();
    for &op in initialisers {
        let [pointer, view, c2v, v2c] = operands(op);
        all.insert(op.id(), Rings { global: global(op, pointer, view)?, local: [c2v, v2c] });
    }
    let callers = callers(root);
    let run_together = |a: Op<'c>, b: Op<'c>| match [a, b].map(|function| callers.get(&function.id())) {
        [Some(first), Some(second)] => first.iter().any(|entry| second.contains(entry)),
        [None, None] => a.parent() == b.parent(),
        _ => false,
    };

    // Consumers come first, so that there is something to import.
    for is_consumer in [true, false] {
        for &op in initialisers {
            for direction in Direction::of_mask(mask(op)) {
                let index = direction as usize;
                if all[&op.id()].local[index].is_some() || (core_of(op)?.receives() == direction) != is_consumer {
                    continue;
                }
                let address = if is_consumer {
                    reserve(op, direction)?
                } else {
                    let function = function_of(op)?;
                    let is_peer = |other: &&Op<'c>| {
                        let is_opposite = other.name() != op.name() && count(**other, "id") == count(op, "id");
                        is_opposite && function_of(**other).is_ok_and(|theirs| run_together(function, theirs))
                    };
                    let theirs = initialisers.iter().filter(is_peer).map(|peer| all[&peer.id()].local[index]);
                    import(op, direction, &theirs.collect::<Vec<_>>())?
                };
                all.entry(op.id()).and_modify(|rings| rings.local[index] = Some(address));
            }
        }
    }
    Ok(all)
}

/// `gm_slot_buffer`, `gm_slot_tensor` and the two consumers' buffers, as `pto.td` lays them out.
fn operands(op: Op<'_>) -> [Option<Value<'_>>; 4] {
    match (&op.segments()[..], &op.operands()[..]) {
        ([], [pointer @ .., c2v, v2c]) => [pointer.first().copied(), None, Some(*c2v), Some(*v2c)],
        (groups, _) => std::array::from_fn(|group| groups[group].first().copied()),
    }
}

fn global<'c>(op: Op<'c>, pointer: Option<Value<'c>>, view: Option<Value<'c>>) -> Result<Option<Value<'c>>> {
    if generation(op) == Generation::A5 {
        return Ok(None);
    }
    let view = view.and_then(Op::defining).filter(|view| view.is("pto.make_tensor_view"));
    pointer.or(view.map(|view| view.input(0))).map(Some).ok_or_else(|| {
        let help = "pass it a pointer to the ring, or a `pto.make_tensor_view` of one as `gm_slot_tensor`, or set \
                    `pto.target_arch = \"a5\"` on the module";
        op.error("on A2/A3 a pipe goes through global memory, so it needs `gm_slot_buffer`", help)
    })
}

fn reserve(op: Op<'_>, direction: Direction) -> Result<Value<'_>> {
    let (space, bytes) = (direction.ring(), ring_bytes(op));
    space.range(generation(op), 0, bytes).map_err(|why| op.error(why, "give the pipe fewer slots, or smaller ones"))?;
    let name = format!("{} of id {}", OPERAND_NAMES[direction as usize], count(op, "id"));
    let buffer = Builder::before(op).op(RESERVE, &[]).string("name", &name).i32("size", bytes as i64);
    Ok(buffer.set("space", &format!("#pto.address_space<{}>", space.name())).flag("automatic", true).value("i32"))
}

/// `theirs` has the address that each possible peer gives.
fn import<'c>(op: Op<'c>, direction: Direction, theirs: &[Option<Value<'c>>]) -> Result<Value<'c>> {
    let only = if let [Some(address)] = *theirs { Op::defining(address) } else { None };
    let Some(buffer) = only.filter(|buffer| buffer.is(RESERVE)) else {
        let (operand, id) = (OPERAND_NAMES[direction as usize], count(op, "id"));
        let message =
            format!("this has no `{operand}`, and no one pipe with `id = {id}` at the other end reserves that ring");
        return Err(op.error(message, "give it the result of `pto.import_reserved_buffer`"));
    };
    let consumer = function_of(buffer)?.symbol().unwrap_or_default();
    let import = Builder::before(op).op(IMPORT, &[]).string("name", &buffers::name(buffer));
    Ok(import.reference("peer_func", &consumer).value("i32"))
}
