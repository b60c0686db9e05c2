//! Finds a loop's counters, and the tests that end it.

use super::facts::{self, Comparison};
use crate::analysis::flow::edge_condition;
use crate::analysis::{Flow, Loop};
use crate::ir::{Opcode, Predicate, Value};
use crate::symbols::is_failing;
use Predicate::*;

/// A phi that its loop adds the same step to each time round.
pub(super) struct Counter<'a> {
    pub phi: Value,
    pub start: Value,
    pub step: Value,
    pub next: Value,
    pub own_loop: &'a Loop,
}

impl<'a> Counter<'a> {
    pub fn of(phi: Value, loops: &'a [Loop]) -> Option<Self> {
        let own_loop = loops.iter().find(|it| phi.is_phi() && it.header == phi.block())?;
        let [first, second] = phi.incoming()[..] else { return None };
        let (start, next) = if own_loop.contains(first.1) { (second.0, first.0) } else { (first.0, second.0) };
        let step = added_to(phi, next)?;
        // It is the counter's own loop that must not change the step, though the check may lie in a loop inside it.
        (!own_loop.defines(step)).then_some(Self { phi, start, step, next, own_loop })
    }

    /// The step, if it is a positive constant.
    pub fn constant_step(&self) -> Option<i64> {
        self.step.as_int().filter(|&step| step > 0)
    }

    /// The comparisons that limit the counter, or its next value, whenever the loop goes round again. That is on their
    /// left, and on their right is a bound that the loop does not change.
    pub fn exit_tests(&self, flow: &Flow) -> Vec<Comparison> {
        let &[latch] = &self.own_loop.latches[..] else { return Vec::new() };
        let mut guards = flow.guards(latch);
        guards.extend(edge_condition(latch, self.own_loop.header));
        // A bounds check would bound the counter too, but only by letting it reach the length.
        guards.retain(|&(condition, _)| self.own_loop.defines(condition) && !is_check(condition));
        let is_limit = |test: &Comparison| {
            let is_upper_bound = match test.predicate {
                LLVMIntULT | LLVMIntSLT | LLVMIntULE | LLVMIntSLE => true,
                // A longer step could pass over the bound.
                LLVMIntNE => self.constant_step() == Some(1),
                _ => false,
            };
            is_upper_bound && [self.phi, self.next].contains(&test.left) && !self.own_loop.defines(test.right)
        };
        facts::implied_by(&guards).into_iter().rev().filter(is_limit).collect()
    }
}

/// The `offset`, if `sum` is `term + offset`.
pub(super) fn added_to(term: Value, sum: Value) -> Option<Value> {
    match sum.is(Opcode::LLVMAdd).then(|| sum.operands())?[..] {
        [left, right] if left == term => Some(right),
        [left, right] if right == term => Some(left),
        _ => None,
    }
}

fn is_check(condition: Value) -> bool {
    let mut branches = condition.users().into_iter().filter_map(Value::as_branch);
    branches.any(|(_, then, otherwise)| is_failing(then) || is_failing(otherwise))
}
