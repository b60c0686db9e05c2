//! Counts a loop's rounds in front of it.

use crate::analysis::Loop;
use crate::ir::{Block, Builder, Opcode, Predicate, Value};

/// A loop goes on while its counter, after a constant step, has not reached `end`.
pub(super) struct Counter {
    phi: Value,
    step: i64,
    /// What has been added to the phi where the latch tests it: the step, or nothing.
    lead: i64,
    end: Value,
    test: Test,
}

#[derive(Clone, Copy)]
enum Test {
    Differs,
    Before { is_signed: bool },
}

/// What a round adds to a phi of the header, if that is the same in every round.
pub(super) fn step_of(this: &Loop, phi: Value) -> Option<Value> {
    let next = phi.coming_from(this.latches[0]).filter(|&next| this.defines(next))?;
    let is_sum = next.is(Opcode::LLVMAdd) || next.is(Opcode::LLVMGetElementPtr);
    match next.operands()[..] {
        [left, step] | [step, left] if is_sum && left == phi && !this.defines(step) => Some(step),
        _ => None,
    }
}

impl Counter {
    /// The loop has one latch.
    pub fn of(this: &Loop) -> Option<Self> {
        use Predicate::*;
        let latch = this.latches[0];
        let (condition, then, otherwise) = latch.terminator().as_branch()?;
        if !this.defines(condition)
            || !condition.is(Opcode::LLVMICmp)
            || this.contains(then) == this.contains(otherwise)
        {
            return None;
        }
        let is_swapped = this.defines(condition.operand(1));
        let tested = condition.operand(is_swapped.into());
        let end = Some(condition.operand((!is_swapped).into())).filter(|&end| !this.defines(end))?;
        let phi =
            this.header.phis().into_iter().find(|&phi| phi == tested || phi.coming_from(latch) == Some(tested))?;
        let next = phi.coming_from(latch)?;
        let step = step_of(this, phi)?.as_int().filter(|step| (1..1 << 24).contains(&step.unsigned_abs()))?;
        let is_bytewise = !next.is(Opcode::LLVMGetElementPtr) || next.stepped_type().int_bits() == Some(8);
        let is_usual = matches!(phi.ty().int_bits(), Some(32 | 64)) || matches!(phi.ty().address_space(), Some(0 | 1));

        // Where the test includes the end, the count is one short, which does no harm.
        let goes_on_if = then == this.header;
        let predicate = condition.predicate();
        let test = match predicate {
            LLVMIntEQ | LLVMIntNE => (goes_on_if == (predicate == LLVMIntNE)).then_some(Test::Differs)?,
            _ => {
                let is_less = matches!(predicate, LLVMIntULT | LLVMIntULE | LLVMIntSLT | LLVMIntSLE);
                let rises = (is_less != is_swapped) == goes_on_if;
                let is_signed = matches!(predicate, LLVMIntSLT | LLVMIntSLE | LLVMIntSGT | LLVMIntSGE);
                (rises == (step > 0)).then_some(Test::Before { is_signed })?
            }
        };
        (is_bytewise && is_usual).then_some(Self { phi, step, lead: if tested == phi { 0 } else { step }, end, test })
    }

    /// A number of rounds, in 32 bits, that the loop is sure to make unless it panics. Constants give a constant.
    pub fn rounds(&self, builder: &Builder, preheader: Block) -> Option<Value> {
        use Predicate::*;
        let number =
            |it: Value| if it.ty().int_bits().is_some() { it } else { builder.to_integer(it, builder.int_type(64)) };
        let (start, end) = (number(self.phi.coming_from(preheader)?), number(self.end));
        let (low, high) = if self.step > 0 { (start, end) } else { (end, start) };
        let ty = start.ty();
        let is_open = match self.test {
            Test::Differs => builder.compare(LLVMIntNE, low, high),
            Test::Before { is_signed } => builder.compare(if is_signed { LLVMIntSLT } else { LLVMIntULT }, low, high),
        };
        // The counter takes so many values short of the end. Going no further, it cannot wrap past the end.
        let distance = builder.sub(high, low);
        let last = builder.udiv(builder.sub(distance, ty.constant(1)), ty.constant(self.step.abs()));
        let values = builder.select(is_open, builder.add(last, ty.constant(1)), ty.zero());
        // A test before the step allows one round more. If that overflows, the count is merely too low.
        let rounds = if self.lead == 0 { builder.add(values, ty.constant(1)) } else { values };
        // The low bits alone are a lower count too.
        Some(builder.resize(rounds, builder.int_type(32), false))
    }
}
