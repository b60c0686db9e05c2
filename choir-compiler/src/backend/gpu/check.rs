//! A check that is left in the code: a branch whose other side does nothing but panic.

use crate::analysis::is_arithmetic;
use crate::ir::{Block, Builder, Opcode, Position, Predicate, Value};
use crate::symbols::{panic_ahead, straight_ahead};

#[derive(Clone, Copy)]
pub(super) struct Check {
    pub block: Block,
    pub condition: Value,
    /// The value of the condition that avoids the panic.
    pub passes_on: bool,
    pub passing: Block,
    pub failing: Block,
}

impl Check {
    pub fn ending(block: Block) -> Option<Self> {
        let (condition, then, otherwise) = block.terminator().as_branch()?;
        let sides = [(true, then, otherwise), (false, otherwise, then)];
        let (passes_on, passing, failing) = sides.into_iter().find(|&(_, _, failing)| only_panics(failing))?;
        Some(Self { block, condition, passes_on, passing, failing })
    }

    /// Whether it passes, if its condition has this value.
    pub fn verdict(self, builder: &Builder, condition: Value) -> Value {
        if self.passes_on { condition } else { builder.not(condition) }
    }

    /// The index and the length, if it passes when the one is less than the other.
    pub fn comparison(self) -> Option<(Value, Value)> {
        use Predicate::*;
        let condition = Some(self.condition).filter(|it| it.is_instruction() && it.is(Opcode::LLVMICmp))?;
        Some(match (condition.predicate(), self.passes_on) {
            (LLVMIntULT, true) | (LLVMIntUGE, false) => (condition.operand(0), condition.operand(1)),
            (LLVMIntUGT, true) | (LLVMIntULE, false) => (condition.operand(1), condition.operand(0)),
            _ => return None,
        })
    }
}

/// Whether all hold. One may be poison where an earlier one does not hold.
pub(super) fn all_hold(builder: &Builder, verdicts: impl IntoIterator<Item = Value>) -> Value {
    let both = |earlier, next| builder.select(earlier, next, builder.bool(false));
    verdicts.into_iter().reduce(both).unwrap_or(builder.bool(true))
}

/// Whether the instruction can run where the program would not have run it. A division may not: its divisor was checked.
pub(super) fn is_harmless(instruction: Value) -> bool {
    use Opcode::*;
    let divides = matches!(instruction.opcode(), Some(LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem));
    is_arithmetic(instruction) && (!divides || instruction.operand(1).as_int().is_some_and(|divisor| divisor > 0))
}

/// The optimiser may have moved a store there, or a copy, which makes a value whole.
fn only_panics(side: Block) -> bool {
    let has_no_effect = |it: Value| {
        let is_hint = it.callee_name().starts_with("llvm.lifetime.");
        let reads_place = it.callee().is_some_and(|callee| callee.has_attribute(Position::Function, "speculatable"));
        is_hint || reads_place || it.is_phi() || is_arithmetic(it) || it.is(Opcode::LLVMBr) || it.is(Opcode::LLVMRet)
    };
    let Some(panic) = panic_ahead(side) else { return false };
    let returns = straight_ahead(side).any(|it| it.is(Opcode::LLVMRet));
    returns && straight_ahead(side).all(|it| it == panic || has_no_effect(it))
}
