//! Makes the checks of a whole trip at its start, so that no branch parts the loads that they guard.
//!
//! A later round's loads then run before an earlier round's checks have passed. That needs:
//! - that the load runs in every round, and the rounds are counted, so that only a panic could have kept it from running;
//! - that it still follows the checks of its own round which preceded it;
//! - that nothing in the trip writes what it reads;
//! - that every check in the loop tests only loaded values and values from outside. Such a check tells nothing of the
//!   counters, so no proof that a later round is in bounds can rest on it.

use super::super::check::{Check, is_harmless};
use super::counter::step_of;
use crate::analysis::{Flow, Loop, closure, is_arithmetic, is_unchanging};
use crate::ir::{Opcode, Value};
use std::collections::HashSet;

/// The checks that can be made ahead. Those of one stage need no load that another of them guards.
pub(super) type Stages = Vec<Vec<Check>>;

/// All that `value` is computed from in its round, through the instructions that `is_followed` accepts.
fn sources(this: &Loop, value: Value, is_followed: impl Fn(Value) -> bool) -> HashSet<Value> {
    let inside = |values: Vec<Value>| values.into_iter().filter(|&it| this.defines(it));
    let is_carried = |it: Value| it.is_phi() && it.block() == this.header;
    closure(inside(vec![value]), |it| {
        inside(if is_followed(it) && !is_carried(it) { it.operands() } else { Vec::new() })
    })
}

/// Whether the condition rests on loads, and on nothing that the loop carries but through them.
pub(crate) fn tests_data(this: &Loop, condition: Value) -> bool {
    let sources = sources(this, condition, |it| !it.is(Opcode::LLVMLoad));
    sources.iter().any(|it| it.is(Opcode::LLVMLoad)) && !this.header.phis().iter().any(|phi| sources.contains(phi))
}

/// `checks` are all the ways out of the loop but its latch's. There is no plan if one of them tests a counter.
pub(super) fn plan(flow: &Flow, this: &Loop, checks: &[Check]) -> Option<Stages> {
    if !checks.iter().all(|check| tests_data(this, check.condition)) {
        return None;
    }
    let mut always: Vec<_> = flow.dominators(this.latches[0]).take_while(|&block| this.contains(block)).collect();
    always.reverse();
    let position = |value: Value| always.iter().position(|&block| block == value.block());
    let only_reads =
        this.instructions().all(|it| is_arithmetic(it) || it.is_phi() || is_plain_load(it) || it.is(Opcode::LLVMBr));
    let can_move = |it: Value| match it.opcode() {
        Some(Opcode::LLVMPHI) => it.block() == this.header && step_of(this, it).is_some(),
        Some(Opcode::LLVMLoad) => is_plain_load(it) && (only_reads || reads_input(it)),
        _ => is_arithmetic(it),
    };
    // A call that may not return may be what makes a later load safe.
    let is_plain = |it: Value| !it.is_call() || is_arithmetic(it) || it.callee().is_some_and(Value::is_intrinsic);
    if !this.instructions().all(is_plain) {
        return Some(Vec::new());
    }

    let mut stages: Stages = Vec::new();
    for check in always.iter().filter_map(|&block| checks.iter().find(|check| check.block == block)) {
        let needed = sources(this, check.condition, |_| true);
        if !needed.iter().all(|&it| can_move(it)) {
            break;
        }
        let latest_load =
            needed.iter().filter(|&&it| !it.is_phi() && !is_harmless(it)).filter_map(|&it| position(it)).max();
        match stages.last_mut() {
            Some(stage) if latest_load <= position(stage[0].block.terminator()) => stage.push(*check),
            _ => stages.push(vec![*check]),
        }
    }
    Some(stages)
}

fn is_plain_load(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad) && instruction.is_plain_access()
}

/// Whether a load reads memory that nothing writes during the launch.
fn reads_input(load: Value) -> bool {
    let origins = |pointer: Value| match pointer.opcode() {
        Some(Opcode::LLVMGetElementPtr | Opcode::LLVMAddrSpaceCast) => vec![pointer.operand(0)],
        Some(Opcode::LLVMPHI) => pointer.operands(),
        _ => Vec::new(),
    };
    let mut objects = closure([load.operand(0)], origins).into_iter().filter(|&it| origins(it).is_empty());
    objects.all(|object| is_unchanging(object, load.block().function()))
}
