//! Takes conditions apart into the comparisons that they imply.

use crate::ir::{Opcode, Predicate, Value};
use Opcode::*;
use Predicate::*;

/// An `i1`, and the value that it has or should have.
pub(crate) type Literal = (Value, bool);

/// `left PREDICATE right`, on integers of at most 64 bits.
#[derive(Clone, Copy)]
pub(crate) struct Comparison {
    pub predicate: Predicate,
    pub left: Value,
    pub right: Value,
}

impl Comparison {
    pub fn of((condition, holds): Literal) -> Option<Self> {
        let is_on_integers = || condition.operand(0).ty().int_bits().is_some_and(|bits| bits <= 64);
        (condition.is(LLVMICmp) && is_on_integers()).then(|| Self {
            predicate: if holds { condition.predicate() } else { opposite(condition.predicate()) },
            left: condition.operand(0),
            right: condition.operand(1),
        })
    }

    /// The same statement, with its sides changed round.
    pub fn swapped(self) -> Self {
        let predicate = match self.predicate {
            LLVMIntEQ | LLVMIntNE => self.predicate,
            LLVMIntULT => LLVMIntUGT,
            LLVMIntUGT => LLVMIntULT,
            LLVMIntULE => LLVMIntUGE,
            LLVMIntUGE => LLVMIntULE,
            LLVMIntSLT => LLVMIntSGT,
            LLVMIntSGT => LLVMIntSLT,
            LLVMIntSLE => LLVMIntSGE,
            LLVMIntSGE => LLVMIntSLE,
        };
        Self { predicate, left: self.right, right: self.left }
    }
}

fn opposite(predicate: Predicate) -> Predicate {
    match predicate {
        LLVMIntEQ => LLVMIntNE,
        LLVMIntNE => LLVMIntEQ,
        LLVMIntULT => LLVMIntUGE,
        LLVMIntUGE => LLVMIntULT,
        LLVMIntUGT => LLVMIntULE,
        LLVMIntULE => LLVMIntUGT,
        LLVMIntSLT => LLVMIntSGE,
        LLVMIntSGE => LLVMIntSLT,
        LLVMIntSGT => LLVMIntSLE,
        LLVMIntSLE => LLVMIntSGT,
    }
}

/// The literals that hold, all of them, exactly when `literal` does.
pub(crate) fn conjuncts(literal @ (condition, holds): Literal) -> Vec<Literal> {
    let operand = |index| condition.operand(index);
    let (first, second) = match (condition.opcode(), holds) {
        (Some(LLVMAnd), true) | (Some(LLVMOr), false) => (operand(0), operand(1)),
        (Some(LLVMSelect), true) if operand(2).as_int() == Some(0) => (operand(0), operand(1)),
        (Some(LLVMSelect), false) if operand(1).as_int() == Some(-1) => (operand(0), operand(2)),
        (Some(LLVMXor), _) if operand(1).as_int() == Some(-1) => return conjuncts((operand(0), !holds)),
        _ => return vec![literal],
    };
    [conjuncts((first, holds)), conjuncts((second, holds))].concat()
}

/// Each comparison that `guards` imply, both ways round.
pub(super) fn implied_by(guards: &[Literal]) -> Vec<Comparison> {
    let literals = guards.iter().copied().flat_map(conjuncts);
    literals.filter_map(Comparison::of).flat_map(|fact| [fact, fact.swapped()]).collect()
}
