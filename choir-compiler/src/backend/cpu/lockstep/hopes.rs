//! Chooses what a group of lanes takes for granted: that a guard goes one way in all of them, that a clamp does not
//! act, that an index does not wrap. Each is tested where it is needed, and the group gives up if it is not so.

use super::nest::{Nest, address, writes};
use super::strides::Strides;
use crate::analysis::{Flow, Loop, closure, is_arithmetic};
use crate::backend::cpu::{loop_marks, stride};
use crate::ir::{Module, Opcode::*, Predicate, Value};
use crate::symbols::SETTLE;
use std::collections::HashSet;

/// Of threads that stride through an array, one group ends in two different rounds. If they take shorter steps than
/// this, that is too many of them.
const LEAST_LEAP: i64 = 256;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outlook {
    Careful,
    /// `k <= i` is also taken to go one way. It does in a filter's taps, and not in a triangle. And an index that
    /// threads have kept over a stop is taken to be the same for all, as that of a warp's row is.
    Daring,
}

/// The strides, with as many hopes as can be tested.
pub(super) fn settle(module: &Module<'_>, flow: &Flow, nest: &Nest<'_>, lanes: u32, outlook: Outlook) -> Strides {
    let untouched = before_any_store(flow, nest);
    let mut hopeful = steering(module, nest);
    let is_order = |it: Value| !matches!(it.predicate(), Predicate::LLVMIntEQ | Predicate::LLVMIntNE);
    let is_likely = |it: Value| seldom_parts_lanes(nest, it) || outlook == Outlook::Daring && is_order(it);
    hopeful.retain(|&it| untouched.contains(&it) && (!it.is(LLVMICmp) || is_likely(it)));
    hopeful.retain(|it| !it.is(LLVMLoad) || outlook == Outlook::Daring || loop_marks::is_gate(*it));
    loop {
        let strides = Strides::of(module, nest, lanes, &hopeful, &untouched);
        // Where some lanes are idle, others may have stored, and a hope may be wrong of the idle ones alone.
        let in_vain =
            |it: &Value| (strides.hope(*it).is_some() || strides.is_alike(*it)) && !strides.is_full(it.block());
        if !hopeful.iter().any(in_vain) {
            return strides;
        }
        hopeful.retain(|it| !in_vain(it));
    }
}

/// The instructions that no thread reaches after it has had an effect.
fn before_any_store(flow: &Flow, nest: &Nest<'_>) -> HashSet<Value> {
    let is_store = |it: &Value| writes(*it);
    let later = flow.after(nest.instructions().filter(is_store).map(Value::block), |block| block == nest.latch);
    let blocks = nest.blocks.iter().filter(|block| !later.contains(block));
    blocks.flat_map(|block| block.instructions().into_iter().take_while(|it| !is_store(it))).collect()
}

/// What the addresses and the branches are made of.
fn steering(module: &Module<'_>, nest: &Nest<'_>) -> HashSet<Value> {
    let addresses = sources(nest, nest.instructions().filter(|&it| it.is(LLVMLoad) || writes(it)).map(address));
    let conditions = nest.blocks.iter().filter(|&&block| block != nest.latch).filter_map(|&it| nest.condition(it));
    let mut steering = sources(nest, conditions);
    for this in nest.inner.iter().filter(|it| creeps(module, nest, it)) {
        let exits = this.blocks.iter().filter(|&&it| nest.successors(it).iter().any(|&to| !this.contains(to)));
        let ends = sources(nest, exits.filter_map(|&block| nest.condition(block)));
        // A window around the thread's place has the same length for all.
        let is_window = |it: Value| {
            it.is(LLVMICmp) && it.operands().into_iter().all(|it| sources(nest, [it]).contains(&nest.index))
        };
        steering.retain(|&it| !ends.contains(&it) || it.is_cast() || it.is_call() || is_window(it));
    }
    steering.extend(addresses);
    steering
}

/// Whether no counter of the loop leaps from the thread's own place.
fn creeps(module: &Module<'_>, nest: &Nest<'_>, this: &Loop) -> bool {
    let leaps = |phi: Value| {
        let next = this.latches.first().and_then(|&latch| phi.coming_from(latch));
        let is_counter = next.is_some_and(|next| {
            next.is(LLVMAdd) && next.operands().into_iter().all(|it| it == phi || !this.defines(it))
        });
        is_counter
            && sources(nest, [phi]).contains(&nest.index)
            && stride::of_counter(module, this, phi).is_none_or(|step| step.abs() >= LEAST_LEAP)
    };
    !this.header.phis().into_iter().any(leaps)
}

fn sources(nest: &Nest<'_>, values: impl IntoIterator<Item = Value>) -> HashSet<Value> {
    let is_followed = |it: Value| {
        nest.threads.defines(it)
            && (it.is_phi() || is_arithmetic(it) || it.callee_name() == SETTLE)
            && it.ty().float_bits().is_none()
    };
    closure(values, |value| if is_followed(value) { value.operands() } else { Vec::new() })
}

/// A comparison with a counter that passes every thread's index, as `j != i` does, parts each group at some time.
fn seldom_parts_lanes(nest: &Nest<'_>, comparison: Value) -> bool {
    let sweeps = |side: Value| {
        let sources = sources(nest, [side]);
        !sources.contains(&nest.index) && sources.into_iter().any(|it| it.is_phi() && nest.threads.defines(it))
    };
    !nest.inner.iter().any(|it| it.defines(comparison)) || !comparison.operands().into_iter().any(sweeps)
}
