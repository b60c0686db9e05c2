//! What each thread, or each round of a loop, adds to a value of the one before it.

use crate::analysis::{Loop, is_arithmetic};
use crate::ir::{Module, Opcode::*, Value};

pub(super) const MOST_STRIDE: u64 = 1 << 20;
/// Bounds the work for one value.
const MOST_DEPTH: u32 = 8;

/// The longest stride that is followed. Its product with a lane fits 32 bits, but for a value of 64, which LLVM may
/// shift by 32 in order to widen its low half.
pub(super) fn most_stride(value: Value) -> u64 {
    if value.ty().int_bits() == Some(64) { 1 << 40 } else { MOST_STRIDE }
}

/// The stride of a sum, a multiple or an address, from that which `of` gives for each operand.
pub(super) fn of_linear(module: &Module<'_>, value: Value, of: impl Fn(usize) -> Option<i64>) -> Option<i64> {
    let constant = || value.operand(1).as_int();
    match value.opcode()? {
        LLVMAdd => of(0)?.checked_add(of(1)?),
        LLVMOr if value.is_disjoint() => of(0)?.checked_add(of(1)?),
        LLVMSub => of(0)?.checked_sub(of(1)?),
        LLVMXor if constant() == Some(-1) => of(0)?.checked_neg(),
        LLVMMul => of(0)?.checked_mul(constant()?),
        LLVMShl => of(0)?.checked_mul(1 << constant().filter(|shift| (0..=32).contains(shift))?),
        LLVMTrunc | LLVMPtrToInt | LLVMAddrSpaceCast | LLVMFreeze => of(0),
        LLVMGetElementPtr if value.operands().len() == 2 => {
            of(0)?.checked_add(of(1)?.checked_mul(module.size_of(value.stepped_type()).try_into().ok()?)?)
        }
        _ => None,
    }
}

/// What a phi of the loop's header gains in each round, if that is a constant.
pub(super) fn of_counter(module: &Module<'_>, this: &Loop, phi: Value) -> Option<i64> {
    let &[latch] = &this.latches[..] else { return None };
    let next = phi.coming_from(latch).filter(|_| phi.block() == this.header)?;
    let is_step = (next.is(LLVMAdd) || next.is(LLVMGetElementPtr)) && next.operand(0) == phi;
    is_step.then(|| of_linear(module, next, |at| if at == 0 { Some(0) } else { next.operand(at).as_int() }))?
}

/// What each round likely adds to a value. It takes no care of wrapping, so it is only for estimates.
pub(super) fn guess_per_round(module: &Module<'_>, this: &Loop, value: Value) -> Option<i64> {
    guess_within(module, this, value, MOST_DEPTH)
}

fn guess_within(module: &Module<'_>, this: &Loop, value: Value, depth: u32) -> Option<i64> {
    if !this.defines(value) {
        return Some(0);
    } else if value.is_phi() {
        return of_counter(module, this, value);
    } else if depth == 0 || !is_arithmetic(value) {
        return None;
    }
    let strides = value.operands().into_iter().map(|operand| guess_within(module, this, operand, depth - 1));
    let strides: Vec<i64> = strides.collect::<Option<_>>()?;
    match value.opcode()? {
        _ if strides.iter().all(|&stride| stride == 0) => Some(0),
        LLVMZExt | LLVMSExt => Some(strides[0]),
        LLVMAnd if value.operand(1).as_int() == Some(u32::MAX.into()) => Some(strides[0]),
        _ => of_linear(module, value, |at| Some(strides[at])),
    }
}
