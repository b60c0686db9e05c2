//! What passes need to know of a function, and LLVM's C API does not tell.

mod flow;
mod interval;
pub(crate) mod kept;
pub(crate) mod launch;
mod size;
mod uniformity;
mod waits;

pub(crate) use flow::{Flow, Loop, closure, edge_condition, post_dominators};
pub(crate) use interval::Prover;
use interval::facts::{Comparison, Literal, conjuncts};
pub(crate) use size::{CALL, CHECK, check_condition, constant_rounds, unrolled_size, weight};
pub(crate) use uniformity::Uniformity;
pub(crate) use uniformity::is_unchanging;
pub(crate) use waits::{AtomicKind, Waits, causes, exits, functions_with};

use crate::ir::{Opcode, Value};

/// The object that `pointer` points into, as far as offsets and casts tell.
pub(crate) fn base_object(mut pointer: Value) -> Value {
    while pointer.is(Opcode::LLVMGetElementPtr) || pointer.is(Opcode::LLVMAddrSpaceCast) {
        pointer = pointer.operand(0);
    }
    pointer
}

/// The objects that `pointer` may point into, by any of the choices on its way.
pub(crate) fn pointer_roots(pointer: Value) -> Vec<Value> {
    let choices = |base: Value| match base.opcode() {
        Some(Opcode::LLVMPHI | Opcode::LLVMFreeze) => base.operands(),
        Some(Opcode::LLVMSelect) => base.operands().split_off(1),
        _ => Vec::new(),
    };
    let bases = closure([base_object(pointer)], |base| choices(base).into_iter().map(base_object));
    bases.into_iter().filter(|&base| choices(base).is_empty()).collect()
}

/// Each operand of `user` that is `value`, with the instruction before which it is needed.
pub(crate) fn uses(user: Value, value: Value) -> Vec<(usize, Value)> {
    let needed_at = |index: usize| if user.is_phi() { user.incoming()[index].1.terminator() } else { user };
    let operands = user.operands().into_iter().enumerate();
    operands.filter(|&(_, operand)| operand == value).map(|(index, _)| (index, needed_at(index))).collect()
}

/// Whether an instruction's result depends on its operands alone, and it has no effect.
pub(crate) fn is_arithmetic(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(LLVMCall) => {
            let name = instruction.callee_name();
            let family = name.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()).unwrap_or("");
            let known = "umin umax smin smax abs uadd usub umul sadd ssub smul ctlz cttz ctpop fshl fshr bswap \
                         bitreverse ucmp scmp fabs sqrt fma floor ceil trunc minnum maxnum minimumnum maximumnum fptoui fptosi";
            known.split(' ').any(|known| known == family)
        }
        Some(LLVMICmp | LLVMFCmp | LLVMSelect | LLVMGetElementPtr | LLVMFreeze | LLVMFNeg) => true,
        Some(LLVMExtractValue | LLVMInsertValue | LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector) => true,
        _ => instruction.is_binary() || instruction.is_cast(),
    }
}
