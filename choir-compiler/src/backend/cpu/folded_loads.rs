//! Lets a load from `Scatter` or `Shared` become an operand of the arithmetic or the broadcast that uses it.
//!
//! Such a load is followed by a `freeze`, so that a race cannot give its users different values. The code generator folds
//! no load through one, and a broadcast then takes a turn on the units that multiply. Once the optimiser is done, the
//! `freeze` can go if only float arithmetic sees the value: a second read could then change a result, and nothing else.

use crate::ir::{Opcode::*, Value};

/// It must follow the last optimisation, to which a racing load is undefined.
pub(super) fn run(function: Value) {
    for freeze in function.instructions().into_iter().filter(|it| it.is(LLVMFreeze)) {
        let load = freeze.operand(0);
        if load.is(LLVMLoad) && only_feeds_arithmetic(freeze) {
            freeze.replace(load);
        }
    }
}

fn only_feeds_arithmetic(value: Value) -> bool {
    value.users().into_iter().all(|user| match user.opcode() {
        Some(LLVMFAdd | LLVMFSub | LLVMFMul) => true,
        Some(LLVMCall) => ["llvm.fma.", "llvm.fmuladd."].iter().any(|name| user.callee_name().starts_with(name)),
        Some(LLVMBitCast | LLVMShuffleVector) => only_feeds_arithmetic(user),
        Some(LLVMInsertElement) => user.operand(2) != value && only_feeds_arithmetic(user),
        _ => false,
    })
}
