//! Takes the words of an `f64` or a `u64` by shifts, where a warp operation takes them as a vector of two.
//!
//! The optimiser would make that vector the type of the thread's own sum, and threads cannot put vectors in lanes.

use crate::ir::{Builder, Opcode::*, Value};

pub(super) fn run(function: Value) {
    for word in function.instructions().into_iter().filter(|it| it.is(LLVMExtractElement)) {
        let pair = word.operand(0);
        let is_pair = pair.is(LLVMBitCast) && pair.ty().lanes() == Some(2) && word.ty().int_bits() == Some(32);
        if let Some(at @ (0 | 1)) =
            word.operand(1).as_int().filter(|_| is_pair && pair.operand(0).ty().lanes().is_none())
        {
            let b = Builder::before(word);
            let whole = b.bitcast(pair.operand(0), b.int_type(64));
            word.replace(b.resize(b.lshr(whole, b.i64(32 * at)), word.ty(), false));
        }
    }
}
