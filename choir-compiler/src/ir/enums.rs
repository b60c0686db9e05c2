//! Reads LLVM's enums as integers.
//!
//! llvm-sys declares them with LLVM 22's variants, and any other from a later LLVM would be undefined behaviour.
//! `clippy.toml` bars its functions that return one.

use inkwell::llvm_sys::prelude::*;
use inkwell::llvm_sys::{LLVMAtomicRMWBinOp as Update, LLVMLinkage as Linkage, LLVMOpcode as Opcode};
use inkwell::llvm_sys::{LLVMIntPredicate as Predicate, LLVMRealPredicate as FloatPredicate};

use super::diagnostics::report;

unsafe extern "C" {
    pub(super) fn LLVMGetAtomicRMWBinOp(atomic: LLVMValueRef) -> u32;
    pub(super) fn LLVMGetCmpXchgSuccessOrdering(swap: LLVMValueRef) -> u32;
    pub(super) fn LLVMGetConstOpcode(expression: LLVMValueRef) -> u32;
    pub(super) fn LLVMGetFCmpPredicate(comparison: LLVMValueRef) -> u32;
    pub(super) fn LLVMGetICmpPredicate(comparison: LLVMValueRef) -> u32;
    pub(super) fn LLVMGetInstructionOpcode(instruction: LLVMValueRef) -> u32;
    pub(super) fn LLVMGetLinkage(global: LLVMValueRef) -> u32;
    pub(super) fn LLVMGetUnnamedAddress(global: LLVMValueRef) -> u32;
    pub(super) fn LLVMGetMetadataKind(metadata: LLVMMetadataRef) -> u32;
    pub(super) fn LLVMGetOrdering(access: LLVMValueRef) -> u32;
    pub(super) fn LLVMGetTypeKind(ty: LLVMTypeRef) -> u32;
}

/// The opcode of what a later LLVM has added. LLVM itself gives it to no instruction.
pub(super) const UNKNOWN: Opcode = Opcode::LLVMUserOp1;

/// From LLVM 23, a branch has one of these two opcodes.
const UNCONDITIONAL_BRANCH: u32 = 70;
const CONDITIONAL_BRANCH: u32 = 71;

pub(super) fn opcode(number: u32) -> Opcode {
    match number {
        // SAFETY: each of these numbers is a variant's, from `LLVMRet` to `LLVMPtrToAddr`.
        1..=5 | 7..=69 => unsafe { std::mem::transmute::<u32, Opcode>(number) },
        UNCONDITIONAL_BRANCH | CONDITIONAL_BRANCH => Opcode::LLVMBr,
        _ => UNKNOWN,
    }
}

/// What an `atomicrmw` does, if LLVM 22 has that too.
pub(super) fn update(number: u32) -> Option<Update> {
    // SAFETY: the variants are numbered from zero.
    (number <= Update::LLVMAtomicRMWBinOpFMinimum as u32).then(|| unsafe { std::mem::transmute::<u32, Update>(number) })
}

/// Defines the reader of an enum whose numbers have no gaps. It reports any other number.
macro_rules! reader {
    ($name:ident, $enum:ident, $first:ident ..= $last:ident) => {
        pub(super) fn $name(number: u32) -> $enum {
            if ($enum::$first as u32..=$enum::$last as u32).contains(&number) {
                // SAFETY: each number between those two is a variant's.
                return unsafe { std::mem::transmute::<u32, $enum>(number) };
            }
            report(format!("choir does not know {} {number}", stringify!($name)));
            $enum::$first
        }
    };
}

reader!(predicate, Predicate, LLVMIntEQ..=LLVMIntSLE);
reader!(float_predicate, FloatPredicate, LLVMRealPredicateFalse..=LLVMRealPredicateTrue);
reader!(linkage, Linkage, LLVMExternalLinkage..=LLVMLinkerPrivateWeakLinkage);
