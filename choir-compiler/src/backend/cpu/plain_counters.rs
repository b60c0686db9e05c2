//! Gives a loop its counter back, where the optimiser has worked out its next value on one path.
//!
//! After `if x == 0` it knows that `x + 1` is 1, and makes the next value a phi of the two. Nothing counts such a loop.

use crate::analysis::{Flow, Loop, edge_condition};
use crate::ir::{Block, Builder, Opcode::*, Predicate::*, Value};

pub(super) fn run(function: Value) {
    let flow = Flow::of(function);
    for this in flow.loops() {
        let &[latch] = &this.latches[..] else { continue };
        for counter in this.header.phis() {
            let is_merged = |next: &Value| next.is_phi() && this.defines(*next) && next.block() != this.header;
            if let Some(next) = counter.coming_from(latch).filter(is_merged)
                && let Some(step) = step_of(&flow, &this, counter, next, &mut Vec::new())
            {
                next.replace(Builder::before(next.block().start()).add(counter, counter.ty().constant(step)));
            }
        }
    }
}

/// What `value` adds to the counter on every path. `seen` are the phis on the way here.
fn step_of(flow: &Flow, this: &Loop, counter: Value, value: Value, seen: &mut Vec<Value>) -> Option<i64> {
    if value.is(LLVMAdd) && value.operand(0) == counter {
        return value.operand(1).as_int();
    } else if !value.is_phi() || !this.defines(value) || value.block() == this.header || seen.contains(&value) {
        return None;
    }
    seen.push(value);
    let steps = value.incoming().into_iter().map(|(incoming, from)| match incoming.as_int() {
        Some(next) => next.checked_sub(known_on_edge(flow, counter, from, value.block())?),
        None => step_of(flow, this, counter, incoming, seen),
    });
    steps.reduce(|a, b| a.filter(|_| a == b))?
}

/// The constant that a test has shown the counter to be.
fn known_on_edge(flow: &Flow, counter: Value, from: Block, to: Block) -> Option<i64> {
    let is_equal = |&(test, holds): &(Value, bool)| {
        test.is(LLVMICmp) && test.operand(0) == counter && test.predicate() == if holds { LLVMIntEQ } else { LLVMIntNE }
    };
    let guards = edge_condition(from, to).into_iter().chain(flow.guards(from));
    guards.filter(is_equal).find_map(|(test, _)| test.operand(1).as_int())
}
