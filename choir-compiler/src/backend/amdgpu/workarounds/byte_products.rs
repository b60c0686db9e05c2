//! Keeps `v_dot4` from a function, unless all its short products are of bytes and are only added up.
//!
//! LLVM 22 takes any operation on a product for one more sum, so that `a * b + (c * d >> 8)` is `a * b + c * d + 8`
//! (llvm#198412). It also takes a factor such as `a & 1023` for its low byte.

use crate::backend::gpu::workarounds::integer_width;
use crate::ir::{Attribute, Opcode, Position, Value};

pub(super) fn run(function: Value) {
    // A product with a constant is never matched.
    let is_candidate = |it: &Value| it.is(Opcode::LLVMMul) && integer_width(*it) <= 32 && !it.operand(1).is_constant();
    let is_term = |product: Value| product.operands().into_iter().all(is_byte) && is_only_added(product);
    if !function.instructions().into_iter().filter(is_candidate).all(is_term) {
        // The match needs both the signed and the unsigned instruction, so the function can keep the one that it calls.
        let calls_unsigned = function.instructions().iter().any(|it| it.callee_name() == "llvm.amdgcn.udot4");
        let lacked = if calls_unsigned { "-dot1-insts" } else { "-dot7-insts" };
        function.add_attribute(Position::Function, Attribute::Text("target-features", lacked));
    }
}

fn is_byte(value: Value) -> bool {
    let top_byte = i64::from(integer_width(value)) - 8;
    match value.opcode() {
        Some(Opcode::LLVMZExt | Opcode::LLVMSExt) => integer_width(value.operand(0)) == 8,
        Some(Opcode::LLVMAnd) => value.operand(1).as_int() == Some(0xff),
        Some(Opcode::LLVMLShr | Opcode::LLVMAShr) => value.operand(1).as_int() == Some(top_byte),
        _ => false,
    }
}

fn is_only_added(product: Value) -> bool {
    let is_sum = |user: Value| user.is(Opcode::LLVMAdd) || user.callee_name().starts_with("llvm.vector.reduce.add.");
    product.users().into_iter().all(is_sum)
}
