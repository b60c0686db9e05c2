//! Hides a product that is rounded to `f16`.
//!
//! LLVM 22 makes the two one `v_fma_mixlo_f16` that adds +0.0, so a product of -0.0 loses its sign.

use super::veil;
use crate::ir::{Opcode, Value};
use std::collections::HashSet;

pub(super) fn run(function: Value) {
    for rounding in function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMFPTrunc)) {
        let element = rounding.ty().element();
        let is_half = element.float_bits() == Some(16) && !element.is_bfloat();
        if is_half && may_be_product(rounding.operand(0)) {
            veil::hide_operand(rounding, 0);
        }
    }
}

/// Whether the code generator may see a product here, once it has folded what only moves values or flips signs.
fn may_be_product(value: Value) -> bool {
    use Opcode::*;
    let mut seen = HashSet::new();
    let mut waiting = vec![value];
    while let Some(value) = waiting.pop() {
        match value.opcode() {
            _ if !seen.insert(value) => {}
            Some(LLVMFMul | LLVMFDiv) if !value.ignores_zero_sign() => return true,
            Some(
                LLVMFNeg | LLVMFreeze | LLVMBitCast | LLVMSelect | LLVMPHI | LLVMExtractElement | LLVMInsertElement
                | LLVMShuffleVector,
            ) => waiting.extend(value.operands()),
            _ => {}
        }
    }
    false
}
