//! Makes Rust's `as` from a float to an integer one `cvt`, which saturates by itself. LLVM would add tests of both ends.

use crate::ir::{Builder, Module, Value};
use inkwell::llvm_sys::LLVMRealPredicate::LLVMRealUNO;

pub(super) fn run(module: &Module<'_>) {
    for (cast, sign) in [("fptosi", ""), ("fptoui", "u")] {
        for (float, from) in [("f32", "f"), ("f64", "d")] {
            for (integer, to) in [("i32", "i"), ("i64", "ll")] {
                for call in module.calls(&format!("llvm.{cast}.sat.{integer}.{float}")) {
                    convert(call, &format!("llvm.nvvm.{from}2{sign}{to}.rz"));
                }
            }
        }
    }
}

fn convert(call: Value, intrinsic: &str) {
    let (builder, number) = (Builder::before(call), call.operand(0));
    let mut result = builder.intrinsic(intrinsic, &[], &[number]);
    // With 64 bits on either side, a NaN gives the top bit and not zero.
    if number.ty().float_bits() == Some(64) || call.ty().int_bits() == Some(64) {
        result = builder.select(builder.compare_floats(LLVMRealUNO, number, number), call.ty().zero(), result);
    }
    call.replace(result);
}
