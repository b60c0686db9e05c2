//! Tells which bytes lie side by side, in a register or in memory.

use super::factors::Factor;
use crate::analysis::{base_object, is_arithmetic, is_unchanging};
use crate::ir::{Block, Module, Opcode::*, Value};
use std::collections::HashMap;

/// A block as it was before any change: for each instruction, how many before it may write memory.
pub(super) struct Writes(HashMap<Value, usize>);

impl Writes {
    pub fn in_block(block: Block) -> Self {
        let mut count = 0;
        let mut count_up_to = |instruction: Value| {
            let only_reads = instruction.is(LLVMLoad) && instruction.is_plain_access();
            let is_harmless = only_reads || is_arithmetic(instruction) || instruction.callee_name() == "llvm.assume";
            count += usize::from(!is_harmless && !instruction.callee_name().starts_with("llvm.vector.reduce."));
            (instruction, count)
        };
        Self(block.instructions().into_iter().map(&mut count_up_to).collect())
    }

    pub fn has(&self, instruction: Value) -> bool {
        self.0.contains_key(&instruction)
    }

    /// Whether `load` would read the same at `later`.
    fn can_repeat(&self, load: Value, later: Value) -> bool {
        let is_fixed = || is_unchanging(base_object(load.operand(0)), load.block().function());
        self.has(load) && load.is_plain_access() && (self.0[&load] == self.0[&later] || is_fixed())
    }
}

/// How a narrower index is made as wide as an address.
#[derive(Clone, Copy, PartialEq)]
enum Extension {
    None,
    Zeros,
    Sign,
}

/// A register, or an address without its constant part: a pointer, and multiples of some indices.
#[derive(Clone)]
pub(super) struct Area {
    start: Value,
    indices: Vec<(Value, Extension, i64)>,
}

impl PartialEq for Area {
    fn eq(&self, other: &Self) -> bool {
        let count = |area: &Self, index| area.indices.iter().filter(|&it| it == index).count();
        self.start == other.start
            && self.indices.iter().chain(&other.indices).all(|it| count(self, it) == count(other, it))
    }
}

#[derive(Clone)]
pub(super) struct Place {
    pub area: Area,
    /// In bytes.
    pub offset: i64,
    /// What read it, if it is in memory.
    pub load: Option<Value>,
}

impl Place {
    /// Where the factor's byte can be had at `sum`.
    pub fn of(module: &Module<'_>, writes: &Writes, factor: Factor, sum: Value) -> Self {
        let whole = if factor.holder.is(LLVMFreeze) { factor.holder.operand(0) } else { factor.holder };
        let has_words = || whole.alignment() >= 4 && module.stored_size_of(whole.ty()).is_multiple_of(4);
        let load = Some(whole).filter(|&it| it.is(LLVMLoad) && !has_words() && writes.can_repeat(it, sum));
        let start = load.map_or(factor.holder, |load| load.operand(0));
        let mut place = Self { area: Area { start, indices: Vec::new() }, offset: factor.byte.into(), load };
        while place.area.start.is(LLVMGetElementPtr) {
            let step = place.area.start;
            let [start, index] = step.operands()[..] else { break };
            let is_narrow = index.ty().int_bits() < Some(64);
            place.add(
                index,
                if is_narrow { Extension::Sign } else { Extension::None },
                module.size_of(step.stepped_type()) as i64,
            );
            place.area.start = start;
        }
        place
    }

    fn add(&mut self, index: Value, extension: Extension, scale: i64) {
        let constant = |value: Value| value.as_int().filter(|&number| number >= 0 || extension != Extension::Zeros);
        let is_exact = match extension {
            Extension::None => true,
            Extension::Zeros => index.wrapping().never_unsigned,
            Extension::Sign => index.wrapping().never_signed,
        };
        let is_sum =
            index.is_instruction() && ((index.is(LLVMAdd) && is_exact) || (index.is(LLVMOr) && index.is_disjoint()));
        // A sum of two sums could be met again and again.
        let has_room = self.area.indices.len() < MOST_INDICES;
        if let Some(number) = constant(index) {
            self.offset = self.offset.wrapping_add(number.wrapping_mul(scale));
        } else if is_sum && has_room {
            index.operands().into_iter().for_each(|operand| self.add(operand, extension, scale));
        } else if index.is(LLVMZExt) {
            self.add(index.operand(0), Extension::Zeros, scale);
        } else if index.is(LLVMSExt) && extension != Extension::Zeros {
            self.add(index.operand(0), Extension::Sign, scale);
        } else {
            self.area.indices.push((index, extension, scale));
        }
    }

    pub fn is_after(&self, first: &Self, bytes: i64) -> bool {
        self.offset == first.offset.wrapping_add(bytes) && self.area == first.area
    }
}

const MOST_INDICES: usize = 8;
