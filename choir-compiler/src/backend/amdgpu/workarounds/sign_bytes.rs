//! Hides the arithmetic shifts by whole bytes whose copies of the sign LLVM 22 gets wrong.
//!
//! Where bytes are packed into a word, it takes those copies for zeros, or for bytes of the operand (llvm#198708). On
//! gfx9 and gfx10 it folds a 16-bit shift by 8 into its user, with the sign extended to 32 bits (llvm#198491).

use super::veil;
use crate::backend::gpu::workarounds::{has_lane, integer_width};
use crate::ir::{Opcode, Value};

pub(super) fn run(function: Value, has_sdwa: bool) {
    for instruction in function.instructions() {
        if instruction.is(Opcode::LLVMAShr) && has_lane(instruction.operand(1), |distance| distance % 8 == 0) {
            let is_folded = has_sdwa && integer_width(instruction) == 16;
            if is_folded || is_cut_into_bytes(instruction) {
                veil::hide_operand(instruction, 1);
            }
        } else if instruction.is(Opcode::LLVMSExt) {
            // The extension of a byte that came from a word becomes such a shift.
            let is_widened = instruction.users().into_iter().any(|user| user.is(Opcode::LLVMZExt));
            let is_from_bytes = integer_width(instruction.operand(0)).is_multiple_of(8);
            if is_from_bytes && integer_width(instruction) <= 32 && (is_widened || is_cut_into_bytes(instruction)) {
                veil::hide_result(instruction);
            }
        }
    }
}

/// Whether a user may move its bytes into another word.
fn is_cut_into_bytes(value: Value) -> bool {
    use Opcode::{LLVMAnd, LLVMBitCast, LLVMLShr, LLVMOr, LLVMShl, LLVMTrunc, LLVMZExt};
    value.users().into_iter().any(|user| match user.opcode() {
        Some(LLVMAnd | LLVMLShr) => user.operand(1).is_constant(),
        Some(LLVMShl) => has_lane(user.operand(1), |distance| distance % 8 == 0),
        Some(LLVMOr | LLVMTrunc | LLVMZExt | LLVMBitCast) => true,
        _ => ["llvm.bswap.", "llvm.fshl.", "llvm.fshr."].iter().any(|name| user.callee_name().starts_with(name)),
    })
}
