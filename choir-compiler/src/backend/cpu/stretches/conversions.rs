//! Converts an index to a float from 32 bits, as long as it fits them. Before AVX-512, only that takes one instruction.

use super::motion::Motion;
use super::start::Start;
use crate::ir::{Builder, Opcode::*, Predicate::*, Value};

/// A number that takes longer steps is no index.
const LONGEST_STEP: i64 = 64;

pub(super) struct Conversion {
    pub instruction: Value,
    step: i64,
}

pub(super) fn find(motion: &Motion<'_>) -> Vec<Conversion> {
    let of = |instruction: Value| {
        let is_conversion = instruction.is(LLVMUIToFP) || instruction.is(LLVMSIToFP);
        let index = is_conversion.then(|| instruction.operand(0)).filter(|it| it.ty().int_bits() == Some(64))?;
        let step = motion.stride(index).filter(|step| (1..=LONGEST_STEP).contains(step))?;
        Some(Conversion { instruction, step })
    };
    motion.this.instructions().filter_map(of).collect()
}

impl Conversion {
    /// The index at the stretch's start, in 32 bits. The stretch ends before it outgrows them.
    pub fn first_index(&self, b: &Builder, start: &mut Start<'_>) -> Value {
        let first = start.first(self.instruction.operand(0));
        let greatest = b.i64(i32::MAX.into());
        let headroom = b.sub(greatest, first);
        let most_headroom = if self.instruction.is(LLVMSIToFP) { b.i64(u32::MAX.into()) } else { greatest };
        start.needs.push((self.instruction.block(), b.compare(LLVMIntULE, headroom, most_headroom)));
        start.rooms.push(b.udiv(headroom, b.i64(self.step)));
        b.resize(first, b.int_type(32), false)
    }

    /// Converts it in `round`.
    pub fn make(&self, b: &Builder, first_index: Value, round: Value) -> Value {
        let moved = b.mul(b.resize(round, first_index.ty(), false), b.i32(self.step as u32));
        b.signed_to_float(b.add(first_index, moved), self.instruction.ty())
    }
}
