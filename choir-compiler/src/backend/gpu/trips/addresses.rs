//! Steps a trip's addresses from round to round, where an index of 32 bits would be computed and widened for each.

use super::counter::step_of;
use crate::analysis::{Flow, Loop};
use crate::ir::{Block, Builder, Opcode, Value};
use std::collections::HashMap;

/// Each takes two registers for the whole loop.
const MOST_ADDRESSES: usize = 4;

/// An address whose index grows by the same step in every round.
///
/// It is accessed in every round, so its index is never poison, and the flags that deny wrapping hold. Three rounds then
/// lie within 2³², so the step fits 32 bits with its sign.
pub(super) struct Stepping {
    pub address: Value,
    /// Both are computed in front of the loop.
    pub first: Value,
    step: Value,
}

impl Stepping {
    /// Those of a loop that is sure to make three rounds or more. `before` is in front of it.
    pub fn all_in(flow: &Flow, this: &Loop, preheader: Block, before: &Builder) -> Vec<Self> {
        let always: Vec<Block> = flow.dominators(this.latches[0]).take_while(|&block| this.contains(block)).collect();
        let address_of = |access: Value| {
            let start = match access.opcode()? {
                Opcode::LLVMLoad => access.operand(0),
                Opcode::LLVMStore => access.operand(1),
                _ => return None,
            };
            let is_step = |it: &Value| this.defines(*it) && it.is(Opcode::LLVMGetElementPtr);
            std::iter::successors(Some(start), |it| Some(it.operand(0)).filter(is_step)).last().filter(is_step)
        };
        let mut found: Vec<Self> = Vec::new();
        for address in always.iter().rev().flat_map(|block| block.instructions()).filter_map(address_of) {
            let [base, index] = address.operands()[..] else { continue };
            let is_widened = this.defines(index) && (index.is(Opcode::LLVMSExt) || index.is(Opcode::LLVMZExt));
            let is_new = found.iter().all(|it| it.address != address);
            if !is_new || !is_widened || this.defines(base) || index.operand(0).ty().int_bits() != Some(32) {
                continue;
            }
            let mut walk =
                Walk { this, preheader, before, is_signed: index.is(Opcode::LLVMSExt), known: HashMap::new() };
            if let Some(Line { first, step }) = walk.line(index.operand(0)) {
                let first = before.resize(first, index.ty(), walk.is_signed);
                found.push(Self { address, first: before.step(address.stepped_type(), base, &[first]), step });
            }
        }
        if found.len() > MOST_ADDRESSES { Vec::new() } else { found }
    }

    /// The address in the round after that in which it is `current`.
    pub fn next(&self, builder: &Builder, current: Value) -> Value {
        let step = builder.resize(self.step, builder.int_type(64), true);
        builder.step(self.address.stepped_type(), current, &[step])
    }
}

/// A number that is `first` in the first round, and grows by `step`.
#[derive(Clone, Copy)]
struct Line {
    first: Value,
    step: Value,
}

struct Walk<'a> {
    this: &'a Loop,
    preheader: Block,
    before: &'a Builder,
    is_signed: bool,
    known: HashMap<Value, Line>,
}

impl Walk<'_> {
    fn is_exact(&self, instruction: Value) -> bool {
        match instruction.opcode() {
            Some(Opcode::LLVMAdd | Opcode::LLVMSub | Opcode::LLVMMul | Opcode::LLVMShl) => {
                let wrapping = instruction.wrapping();
                if self.is_signed { wrapping.never_signed } else { wrapping.never_unsigned }
            }
            opcode => opcode == Some(Opcode::LLVMOr) && instruction.is_disjoint(),
        }
    }

    fn line(&mut self, value: Value) -> Option<Line> {
        let Self { this, before, .. } = *self;
        if !this.defines(value) {
            return Some(Line { first: value, step: value.ty().zero() });
        } else if let Some(&line) = self.known.get(&value) {
            return Some(line);
        } else if value.is_phi() && value.block() == this.header {
            let step = step_of(this, value)
                .filter(|_| value.coming_from(this.latches[0]).is_some_and(|it| self.is_exact(it)))?;
            return Some(Line { first: value.coming_from(self.preheader)?, step });
        } else if !self.is_exact(value) {
            return None;
        }
        let [left, right] = [self.line(value.operand(0))?, self.line(value.operand(1))?];
        let is_fixed = |index: usize| !this.defines(value.operand(index));
        let line = match value.opcode()? {
            Opcode::LLVMSub => {
                Line { first: before.sub(left.first, right.first), step: before.sub(left.step, right.step) }
            }
            Opcode::LLVMShl if is_fixed(1) => {
                Line { first: before.shl(left.first, right.first), step: before.shl(left.step, right.first) }
            }
            Opcode::LLVMMul if is_fixed(1) => {
                Line { first: before.mul(left.first, right.first), step: before.mul(left.step, right.first) }
            }
            Opcode::LLVMMul if is_fixed(0) => {
                Line { first: before.mul(left.first, right.first), step: before.mul(left.first, right.step) }
            }
            Opcode::LLVMAdd | Opcode::LLVMOr => {
                Line { first: before.add(left.first, right.first), step: before.add(left.step, right.step) }
            }
            _ => return None,
        };
        self.known.insert(value, line);
        Some(line)
    }
}
