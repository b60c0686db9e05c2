//! What it takes to do an instruction's work on other operands: on vectors, or without its promises about overflow.

use inkwell::llvm_sys::LLVMAtomicRMWBinOp as Update;
use inkwell::llvm_sys::core::*;

use super::builder::UNNAMED;
use super::{Builder, Opcode, Type, Value, enums};

impl Type {
    pub fn poison(self) -> Value {
        Value(llvm!(LLVMGetPoison(self.0)))
    }

    /// The vector `0, step, 2 × step, …` of this integer type.
    pub fn ramp(self, lanes: u32, step: i64) -> Value {
        let mut numbers: Vec<_> = (0..i64::from(lanes)).map(|lane| self.constant(lane * step).0).collect();
        Value(llvm!(LLVMConstVector(numbers.as_mut_ptr(), lanes)))
    }
}

impl Builder {
    pub fn splat(&self, value: Value, lanes: u32) -> Value {
        let vector = value.ty().vector(lanes);
        let first = self.insert_lane(vector.poison(), value, self.i32(0));
        let zeros = self.int_type(32).vector(lanes).zero();
        Value(llvm!(LLVMBuildShuffleVector(self.raw, first.0, vector.poison().0, zeros.0, UNNAMED)))
    }

    /// The lanes `picks` of `first` and `second`, laid end to end.
    pub fn shuffle(&self, first: Value, second: Value, picks: impl IntoIterator<Item = u32>) -> Value {
        let mut picks: Vec<_> = picks.into_iter().map(|pick| self.i32(pick).0).collect();
        let picks = llvm!(LLVMConstVector(picks.as_mut_ptr(), picks.len() as u32));
        Value(llvm!(LLVMBuildShuffleVector(self.raw, first.0, second.0, picks, UNNAMED)))
    }

    /// An address that may lie outside its object.
    pub fn step(&self, ty: Type, start: Value, indices: &[Value]) -> Value {
        let (first, count) = (indices.as_ptr().cast_mut().cast(), indices.len() as u32);
        Value(llvm!(LLVMBuildGEP2(self.raw, ty.0, start.0, first, count, UNNAMED)))
    }

    /// The arithmetic of `instruction`, which is no call, on `operands`. It keeps only the fast-math flags.
    pub fn redo(&self, instruction: Value, operands: &[Value]) -> Value {
        use Opcode::*;
        let result = match (instruction.opcode().unwrap_or(enums::UNKNOWN), operands) {
            (LLVMGetElementPtr, _) => self.step(instruction.stepped_type(), operands[0], &operands[1..]),
            (LLVMExtractValue, _) => self.field(operands[0], llvm!(*LLVMGetIndices(instruction.0))),
            (LLVMFreeze, _) => self.freeze(operands[0]),
            (LLVMFNeg, _) => Value(llvm!(LLVMBuildFNeg(self.raw, operands[0].0, UNNAMED))),
            (LLVMSelect, _) => self.select(operands[0], operands[1], operands[2]),
            (LLVMICmp, _) => self.compare(instruction.predicate(), operands[0], operands[1]),
            (LLVMFCmp, _) => self.compare_floats(instruction.float_predicate(), operands[0], operands[1]),
            (cast, &[value]) => {
                let to = value.ty().lanes().map_or(instruction.ty(), |lanes| instruction.ty().vector(lanes));
                Value(llvm!(LLVMBuildCast(self.raw, cast, value.0, to.0, UNNAMED)))
            }
            (binary, _) => Value(llvm!(LLVMBuildBinOp(self.raw, binary, operands[0].0, operands[1].0, UNNAMED))),
        };
        result.take_fast_math(instruction)
    }

    /// What the `atomicrmw` leaves in place of `old`, if it is one of the usual kinds.
    pub fn updated(&self, atomic: Value, old: Value) -> Option<Value> {
        let value = atomic.operand(1);
        let pick = |name| self.intrinsic(name, &[old.ty()], &[old, value]);
        Some(match atomic.update()? {
            Update::LLVMAtomicRMWBinOpXchg => value,
            Update::LLVMAtomicRMWBinOpAdd => self.add(old, value),
            Update::LLVMAtomicRMWBinOpSub => self.sub(old, value),
            Update::LLVMAtomicRMWBinOpAnd => self.and(old, value),
            Update::LLVMAtomicRMWBinOpOr => self.or(old, value),
            Update::LLVMAtomicRMWBinOpXor => Value(llvm!(LLVMBuildXor(self.raw, old.0, value.0, UNNAMED))),
            Update::LLVMAtomicRMWBinOpFAdd => Value(llvm!(LLVMBuildFAdd(self.raw, old.0, value.0, UNNAMED))),
            Update::LLVMAtomicRMWBinOpMin => pick("llvm.smin"),
            Update::LLVMAtomicRMWBinOpMax => pick("llvm.smax"),
            Update::LLVMAtomicRMWBinOpUMin => pick("llvm.umin"),
            Update::LLVMAtomicRMWBinOpUMax => pick("llvm.umax"),
            _ => return None,
        })
    }
}

impl Value {
    /// Which lane of its operands, laid end to end, a `shufflevector` puts in `lane`. `None` is any.
    pub fn picked_lane(self, lane: u32) -> Option<u32> {
        llvm!(LLVMGetMaskValue(self.0, lane)).try_into().ok()
    }

    /// Whether it is a sum or a product that is marked `nuw`.
    pub fn has_no_unsigned_wrap(self) -> bool {
        let can_say = matches!(self.opcode(), Some(Opcode::LLVMAdd | Opcode::LLVMMul | Opcode::LLVMShl));
        can_say && self.is_instruction() && llvm!(LLVMGetNUW(self.0)) != 0
    }

    /// Whether it is a float operation that may be regrouped.
    pub fn allows_regrouping(self) -> bool {
        let has_flags = self.is_instruction() && llvm!(LLVMCanValueUseFastMathFlags(self.0)) != 0;
        has_flags && llvm!(LLVMGetFastMathFlags(self.0)) & inkwell::llvm_sys::LLVMFastMathAllowReassoc != 0
    }

    /// Adds the fast-math flags of `original`.
    pub fn take_fast_math(self, original: Self) -> Self {
        if self.is_instruction() && llvm!(LLVMCanValueUseFastMathFlags(original.0)) != 0 {
            self.add_fast_math(llvm!(LLVMGetFastMathFlags(original.0)));
        }
        self
    }
}

/// The promises of an `add`, `sub`, `mul` or `shl`. Its result is poison if one is broken.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Wrapping {
    pub never_signed: bool,
    pub never_unsigned: bool,
}

impl Value {
    fn has_wrapping(self) -> bool {
        use Opcode::*;
        self.is_instruction() && matches!(self.opcode(), Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl))
    }

    /// Any other value promises nothing.
    pub fn wrapping(self) -> Wrapping {
        let never_signed = self.has_wrapping() && llvm!(LLVMGetNSW(self.0)) != 0;
        Wrapping { never_signed, never_unsigned: self.has_wrapping() && llvm!(LLVMGetNUW(self.0)) != 0 }
    }

    /// It leaves any other value alone.
    pub fn promise(self, wrapping: Wrapping) {
        if self.has_wrapping() {
            llvm!(LLVMSetNSW(self.0, wrapping.never_signed.into()));
            llvm!(LLVMSetNUW(self.0, wrapping.never_unsigned.into()));
        }
    }
}
