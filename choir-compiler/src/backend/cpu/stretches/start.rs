//! What a loop's integers are at the start of a stretch, and how long that stretch is.

use super::motion::{Motion, is_division};
use crate::analysis::Flow;
use crate::backend::cpu::pieces;
use crate::ir::{Block, Builder, Opcode::*, Predicate, Value};
use std::collections::HashMap;

/// A branch that goes one way in all stretches that the copy runs.
#[derive(Clone, Copy)]
pub(super) struct Decided {
    pub block: Block,
    pub condition: Value,
    pub holds: bool,
}

/// Checks of indices that rise together against one length, under the same guards. They pass as long as the highest does.
struct Bunch {
    /// One of the checks' blocks.
    block: Block,
    guards: Vec<(Value, bool)>,
    length: Value,
    step: i64,
    highest: Value,
}

/// Computes values as they are in a stretch's first round, whether or not that round would reach them.
pub(super) struct Start<'a> {
    b: &'a Builder,
    motion: &'a Motion<'a>,
    firsts: HashMap<Value, Value>,
    /// What must hold for the values so far to have their strides, each with the block that it matters to.
    pub needs: Vec<(Block, Value)>,
    /// The last rounds in which they still do, counted from zero.
    pub rooms: Vec<Value>,
}

impl<'a> Start<'a> {
    /// `phis` are the header's, each with its value at the start.
    pub fn new(b: &'a Builder, motion: &'a Motion<'a>, phis: impl Iterator<Item = (Value, Value)>) -> Self {
        let firsts = phis.filter(|(phi, _)| motion.stride(*phi).is_some()).map(|(phi, first)| (phi, b.freeze(first)));
        Self { b, motion, firsts: firsts.collect(), needs: Vec::new(), rooms: Vec::new() }
    }

    /// The value must have a stride. The result is never poison.
    pub fn first(&mut self, value: Value) -> Value {
        if let Some(&known) = self.firsts.get(&value) {
            return known;
        } else if value.as_int().is_some() {
            return value;
        }
        let first = if self.motion.this.defines(value) { self.compute(value) } else { value };
        let first = veiled(value, self.b, self.b.freeze(first));
        self.firsts.insert(value, first);
        first
    }

    /// Needs the branches to go as they are decided.
    pub fn decide(&mut self, flow: &Flow, decided: &[Decided]) {
        let (b, motion) = (self.b, self.motion);
        let mut bunches: Vec<Bunch> = Vec::new();
        for &Decided { block, condition, holds } in decided {
            let rises = |(index, length): (Value, Value)| {
                let step = motion.this.defines(condition).then(|| motion.stride(index))??;
                (step > 0 && motion.is_still(length)).then_some((index, length, step))
            };
            let Some((index, length, step)) = pieces::as_upper_bound(condition, holds).and_then(rises) else {
                let first = self.first(condition);
                self.needs.push((block, if holds { first } else { b.not(first) }));
                continue;
            };
            let (first, guards) = (self.first(index), motion.still_guards(flow, block));
            match bunches.iter_mut().find(|it| (it.length, it.step) == (length, step) && it.guards == guards) {
                Some(bunch) => bunch.highest = b.intrinsic("llvm.umax", &[first.ty()], &[bunch.highest, first]),
                None => bunches.push(Bunch { block, guards, length, step, highest: first }),
            }
        }
        for Bunch { block, length, step, highest, .. } in bunches {
            let length = self.first(length);
            self.needs.push((block, b.compare(Predicate::LLVMIntULT, highest, length)));
            self.rooms.push(b.udiv(b.widen(b.add(length, b.not(highest))), b.i64(step)));
        }
    }

    /// Whether each need is met, or else its block does not run in this stretch.
    pub fn are_needs_met(&mut self, flow: &Flow) -> Value {
        let (b, mut all) = (self.b, self.b.bool(true));
        while let Some((block, need)) = self.needs.pop() {
            let guards = self.motion.still_guards(flow, block);
            let skips =
                |(guard, holds): (Value, bool)| if holds { b.not(self.first(guard)) } else { self.first(guard) };
            all = b.and(all, guards.into_iter().map(skips).fold(need, |others, skips| b.or(others, skips)));
        }
        all
    }

    fn compute(&mut self, value: Value) -> Value {
        let b = self.b;
        let operands = if value.is_call() { value.arguments() } else { value.operands() };
        let firsts: Vec<Value> = operands.into_iter().map(|operand| self.first(operand)).collect();
        if let Some(piece) = self.motion.pieces.get(&value) {
            let extent = piece.extent(b, |operand| self.firsts.get(&operand).copied().unwrap_or(operand));
            let step = self.motion.stride(piece.moving()).map_or(1, i64::abs);
            self.needs.extend((extent.need.as_int() != Some(-1)).then_some((value.block(), extent.need)));
            self.rooms.push(b.udiv(b.widen(veiled(value, b, b.freeze(extent.reach))), b.i64(step)));
            return extent.first;
        }
        match value.opcode() {
            Some(LLVMCall) => b.call(value.called(), &firsts),
            Some(LLVMOr) if value.is_disjoint() => b.add(firsts[0], firsts[1]),
            _ if is_division(value) => {
                let is_zero = b.compare(Predicate::LLVMIntEQ, firsts[1], value.ty().zero());
                b.redo(value, &[firsts[0], b.select(is_zero, value.ty().constant(1), firsts[1])])
            }
            _ => b.redo(value, &firsts),
        }
    }
}

/// Hides how `result` is computed, if it comes from a division by a variable. LLVM would compute all that follows from
/// it again inside the loop, because it dare not move a division out.
fn veiled(source: Value, b: &Builder, result: Value) -> Value {
    let is_needed =
        is_division(source) && !source.operand(1).is_constant() && matches!(result.ty().int_bits(), Some(32 | 64));
    if is_needed { b.assembly(result.ty(), b"", "=r,0", &[result], false) } else { result }
}
