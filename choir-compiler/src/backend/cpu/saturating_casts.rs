//! Spells out Rust's `as` from a float to an integer of up to 32 bits. For x86, LLVM would do it lane by lane.

use crate::ir::{Builder, Value};
use inkwell::llvm_sys::LLVMRealPredicate::*;

pub(super) fn lower(function: Value) {
    for call in function.instructions() {
        let is_signed = call.callee_name().starts_with("llvm.fptosi.sat.");
        let is_cast = is_signed || call.callee_name().starts_with("llvm.fptoui.sat.");
        if let Some(bits @ (8 | 16 | 32)) = call.ty().int_bits().filter(|_| is_cast)
            && matches!(call.operand(0).ty().float_bits(), Some(32 | 64))
        {
            call.replace(saturate(&Builder::before(call), call.operand(0), bits, is_signed));
        }
    }
}

fn saturate(b: &Builder, x: Value, bits: u32, is_signed: bool) -> Value {
    let (ty, word) = (b.int_type(bits), b.int_type(32));
    let past_greatest = 1i64 << (bits - u32::from(is_signed));
    let float = |number: i64| x.ty().float(number as f64);
    let least = float(if is_signed { -past_greatest } else { 0 });
    // A NaN becomes the least value.
    let raised = b.select(b.compare_floats(LLVMRealOGT, x, least), x, least);
    let result = if bits < 32 {
        let greatest = float(past_greatest - 1);
        let clamped = b.select(b.compare_floats(LLVMRealOLT, raised, greatest), raised, greatest);
        b.resize(b.float_to_signed(clamped, word), ty, false)
    } else {
        // An `f32` cannot hold the greatest value.
        let cast = if is_signed { b.float_to_signed(raised, ty) } else { b.float_to_unsigned(raised, ty) };
        let greatest = b.i32((past_greatest - 1) as u32);
        b.select(b.compare_floats(LLVMRealOGE, x, float(past_greatest)), greatest, cast)
    };
    if is_signed { b.select(b.compare_floats(LLVMRealORD, x, x), result, ty.zero()) } else { result }
}
