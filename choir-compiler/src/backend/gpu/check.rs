//! A check that is left in the code: a branch whose other side does nothing but panic.

use crate::analysis::is_arithmetic;
use crate::ir::{Block, Builder, Opcode, Predicate, Value};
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

/// What a check asks: that `root * scale + offset` is less than `length`. Nothing in that can overflow.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    /// It is extended to the width of the length, with or without its sign.
    pub root: Value,
    pub is_signed: bool,
    pub scale: u32,
    pub offset: u32,
    pub length: Value,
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

    pub fn bound(self) -> Option<Bound> {
        use Predicate::*;
        let condition = Some(self.condition).filter(|it| it.is_instruction() && it.is(Opcode::LLVMICmp))?;
        let (index, length) = match (condition.predicate(), self.passes_on) {
            (LLVMIntULT, true) | (LLVMIntUGE, false) => (condition.operand(0), condition.operand(1)),
            (LLVMIntUGT, true) | (LLVMIntULE, false) => (condition.operand(1), condition.operand(0)),
            _ => return None,
        };
        let bits = index.ty().int_bits()?;
        let whole = Bound { root: index, is_signed: false, scale: 1, offset: 0, length };
        Some(widened(whole).filter(|_| bits == 64).unwrap_or(whole))
    }
}

/// Takes the root apart, if it is made of a number of at most 32 bits and small constants.
fn widened(outer: Bound) -> Option<Bound> {
    use Opcode::*;
    const MOST: u32 = 1 << 20;
    let index = Some(outer.root).filter(|it| it.is_instruction() && (it.is_binary() || it.is_cast()))?;
    let inner = Bound { root: index.operand(0), ..outer };
    let constant = || u32::try_from(index.operand(1).as_int()?).ok();
    let scaled = |factor: u32| Some(Bound { scale: outer.scale.checked_mul(factor).filter(|&it| it > 0)?, ..inner });
    let shifted = || Some(Bound { offset: constant()?.checked_mul(outer.scale)?.checked_add(outer.offset)?, ..inner });
    let next = match index.opcode()? {
        LLVMZExt | LLVMSExt if inner.root.ty().int_bits()? <= 32 => {
            return Some(Bound { is_signed: index.is(LLVMSExt), ..inner });
        }
        LLVMAdd => shifted()?,
        LLVMOr if index.is_disjoint() => shifted()?,
        LLVMMul => scaled(constant()?)?,
        LLVMShl => scaled(1u32.checked_shl(constant()?)?)?,
        _ => return None,
    };
    Some(next).filter(|it| it.scale < MOST && it.offset < MOST).and_then(widened)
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
        is_hint || it.is_phi() || is_arithmetic(it) || it.is(Opcode::LLVMBr) || it.is(Opcode::LLVMRet)
    };
    let Some(panic) = panic_ahead(side) else { return false };
    let returns = straight_ahead(side).any(|it| it.is(Opcode::LLVMRet));
    returns && straight_ahead(side).all(|it| it == panic || has_no_effect(it))
}
