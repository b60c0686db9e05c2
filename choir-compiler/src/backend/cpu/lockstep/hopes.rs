//! Chooses what a group of lanes takes for granted: that a guard goes one way in all of them, that a clamp does not
//! act, that an index does not wrap. Each is tested where it is needed, and the group gives up if it is not so.

use super::nest::{Nest, address};
use super::strides::Strides;
use crate::analysis::{Flow, closure, is_arithmetic};
use crate::backend::cpu::stride;
use crate::ir::{Module, Opcode::*, Value};
use std::collections::HashSet;

/// If threads end a loop by a counter that takes shorter steps than this, most groups end it in different rounds.
const LEAST_LEAP: i64 = 64;

/// The strides, with as many hopes as can be tested.
pub(super) fn settle(module: &Module<'_>, flow: &Flow, nest: &Nest<'_>, lanes: u32) -> Strides {
    let untouched = before_any_store(flow, nest);
    let mut hopeful = steering(nest);
    hopeful.retain(|&it| untouched.contains(&it) && (!it.is(LLVMICmp) || seldom_parts_lanes(module, nest, it)));
    loop {
        let strides = Strides::of(module, nest, lanes, &hopeful, &untouched);
        // Where some lanes are idle, others may have stored, and a hope may be wrong of the idle ones alone.
        let in_vain = |it: &Value| strides.hope(*it).is_some() && !strides.is_full(it.block());
        if !hopeful.iter().any(in_vain) {
            return strides;
        }
        hopeful.retain(|it| !in_vain(it));
    }
}

/// The instructions that no thread reaches after it has had an effect.
fn before_any_store(flow: &Flow, nest: &Nest<'_>) -> HashSet<Value> {
    let is_store = |it: &Value| it.is(LLVMStore);
    let later = flow.after(nest.instructions().filter(is_store).map(Value::block), |block| block == nest.latch);
    let blocks = nest.blocks.iter().filter(|block| !later.contains(block));
    blocks.flat_map(|block| block.instructions().into_iter().take_while(|it| !is_store(it))).collect()
}

/// What the addresses and the branches are made of.
fn steering(nest: &Nest<'_>) -> HashSet<Value> {
    let addresses = nest.instructions().filter(|it| it.is(LLVMLoad) || it.is(LLVMStore)).map(address);
    let conditions = nest.blocks.iter().filter(|&&block| block != nest.latch).filter_map(|&it| nest.condition(it));
    sources(nest, addresses.chain(conditions))
}

fn sources(nest: &Nest<'_>, values: impl IntoIterator<Item = Value>) -> HashSet<Value> {
    let is_followed =
        |it: Value| nest.threads.defines(it) && (it.is_phi() || is_arithmetic(it)) && it.ty().float_bits().is_none();
    closure(values, |value| if is_followed(value) { value.operands() } else { Vec::new() })
}

/// A comparison with a counter that passes every thread's index, as `j != i` does, parts each group at some time.
fn seldom_parts_lanes(module: &Module<'_>, nest: &Nest<'_>, comparison: Value) -> bool {
    let Some(own_loop) = nest.inner.iter().rfind(|it| it.defines(comparison)) else { return true };
    let is_counted = |side: Value| sources(nest, [side]).into_iter().any(|it| it.is_phi() && it != nest.index);
    let is_of_thread = |side: Value| sources(nest, [side]).contains(&nest.index);
    if comparison.operands().into_iter().any(|side| is_counted(side) && !is_of_thread(side)) {
        return false;
    }
    let exits = own_loop.blocks.iter().filter(|&&it| nest.successors(it).iter().any(|&to| !own_loop.contains(to)));
    let ends_loop = sources(nest, exits.filter_map(|&block| nest.condition(block))).contains(&comparison);
    let creeps =
        |side| stride::guess_per_round(module, own_loop, side).is_some_and(|it| it != 0 && it.abs() < LEAST_LEAP);
    !(ends_loop && comparison.operands().into_iter().any(creeps))
}
