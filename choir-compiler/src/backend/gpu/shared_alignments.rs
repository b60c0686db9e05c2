//! Lets the optimiser decide tests of the alignment of an address in shared memory.
//!
//! It knows nothing of the bits of such an address once that is cast to a generic one. So the test in front of each
//! `ldmatrix` would stay, and with it the vote that follows a possible panic. Shared memory starts on a large power of
//! two among the generic addresses, so the low bits can be taken from the address in its own space.

use crate::analysis::base_object;
use crate::ir::{Builder, Module, Opcode::*, Value};
use crate::symbols::SHARED;

/// The greatest alignment that is tested this way.
const MOST: i64 = 1024;

/// `infer_spaces` must follow it, and removes the casts.
pub(super) fn run(module: &Module<'_>, function: Value) {
    for masked in function.instructions().into_iter().filter(|it| it.is(LLVMAnd)) {
        let bits = masked.operand(0);
        let keeps_low_bits = masked.operand(1).as_int().is_some_and(|mask| (0..MOST).contains(&mask));
        if keeps_low_bits && bits.is(LLVMPtrToInt) {
            let address = bits.operand(0);
            if address.ty().address_space() == Some(0) && base_object(address).ty().address_space() == Some(SHARED) {
                let b = Builder::before(masked);
                masked.set_operand(0, b.to_integer(b.pointer_cast(address, module.pointer(SHARED)), bits.ty()));
            }
        }
    }
}
