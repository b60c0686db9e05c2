//! Quiets the operands of each minimum and maximum that is to ignore a NaN.
//!
//! Before gfx12, those instructions give a NaN for a signalling one. LLVM 22 quiets the operands of `v_max`, but not of
//! `v_max3`, so `a.max(b).max(c)` loses `a` if `b` signals. It drops the quieting of a value that arithmetic made.

use crate::backend::gpu::workarounds::change_operand;
use crate::ir::{Opcode, Value};

const EXTREMA: [&str; 6] = [
    "llvm.minnum.",
    "llvm.maxnum.",
    "llvm.minimumnum.",
    "llvm.maximumnum.",
    "llvm.vector.reduce.fmin.",
    "llvm.vector.reduce.fmax.",
];

pub(super) fn run(function: Value) {
    for extremum in function.instructions().into_iter().filter(|it| is_at_risk(*it)) {
        for (index, operand) in extremum.arguments().into_iter().enumerate() {
            if !is_quiet(operand) {
                change_operand(extremum, index, |code, it| code.intrinsic("llvm.canonicalize", &[it.ty()], &[it]));
            }
        }
    }
}

/// Only `f16` and `f32` have instructions of three operands.
fn is_at_risk(value: Value) -> bool {
    let element = value.ty().element();
    let is_merged = matches!(element.float_bits(), Some(16 | 32)) && !element.is_bfloat();
    is_merged && EXTREMA.iter().any(|name| value.callee_name().starts_with(name)) && !value.assumes_no_nans()
}

/// To quiet an inner extremum would keep it from being merged with the outer one. A constant is quieted at no cost.
fn is_quiet(value: Value) -> bool {
    if value.is(Opcode::LLVMFNeg) { is_quiet(value.operand(0)) } else { is_at_risk(value) }
}
