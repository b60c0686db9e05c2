//! Works out which lane each lane of a shuffle reads, by running the address's arithmetic for all of them.

use crate::ir::{Opcode, Predicate, Value};
use std::collections::HashMap;

/// It bounds the recursion.
const MOST_DEPTH: u32 = 24;

/// The source of each lane, if `address` follows from constants and the lane's number.
pub(super) fn of(address: Value, wave_size: u32) -> Option<Vec<u32>> {
    let source = |lane| {
        let address = Lane { number: lane, known: HashMap::new() }.value(address, MOST_DEPTH)?;
        Some(address as u32 / 4).filter(|&source| source < wave_size)
    };
    (0..wave_size).map(source).collect()
}

struct Lane {
    number: u32,
    known: HashMap<Value, u64>,
}

impl Lane {
    /// The bits of an integer, with zeros above them.
    fn value(&mut self, value: Value, depth: u32) -> Option<u64> {
        if let Some(&known) = self.known.get(&value) {
            return Some(known);
        }
        let bits = value.ty().int_bits().filter(|&bits| bits <= 64)?;
        let result = match value.as_int() {
            Some(constant) => constant as u64,
            None => self.compute(value, bits, depth.checked_sub(1)?)?,
        };
        let result = result & u64::MAX >> (64 - bits);
        self.known.insert(value, result);
        Some(result)
    }

    fn compute(&mut self, instruction: Value, bits: u32, depth: u32) -> Option<u64> {
        use Opcode::*;
        let lane = self.number;
        let opcode = instruction.opcode().filter(|_| instruction.is_instruction() && !instruction.is_phi())?;
        let operands = if instruction.is_call() { instruction.arguments() } else { instruction.operands() };
        let values = operands.iter().map(|&it| self.value(it, depth)).collect::<Option<Vec<u64>>>()?;
        let signed = |number: u64| {
            let spare = 64 - operands[0].ty().int_bits().unwrap_or(64);
            (number << spare) as i64 >> spare
        };
        Some(match (opcode, &values[..]) {
            (LLVMAdd, &[a, b]) => a.wrapping_add(b),
            (LLVMSub, &[a, b]) => a.wrapping_sub(b),
            (LLVMMul, &[a, b]) => a.wrapping_mul(b),
            (LLVMUDiv, &[a, b]) => a.checked_div(b)?,
            (LLVMURem, &[a, b]) => a.checked_rem(b)?,
            (LLVMAnd, &[a, b]) => a & b,
            (LLVMOr, &[a, b]) => a | b,
            (LLVMXor, &[a, b]) => a ^ b,
            (LLVMShl, &[a, b]) if b < bits.into() => a << b,
            (LLVMLShr, &[a, b]) if b < bits.into() => a >> b,
            (LLVMAShr, &[a, b]) if b < bits.into() => (signed(a) >> b) as u64,
            (LLVMTrunc | LLVMZExt | LLVMFreeze, &[a]) => a,
            (LLVMSExt, &[a]) => signed(a) as u64,
            (LLVMSelect, &[condition, then, otherwise]) => [otherwise, then][condition as usize],
            (LLVMICmp, &[a, b]) => u64::from(match instruction.predicate() {
                Predicate::LLVMIntEQ => a == b,
                Predicate::LLVMIntNE => a != b,
                Predicate::LLVMIntULT => a < b,
                Predicate::LLVMIntULE => a <= b,
                Predicate::LLVMIntUGT => a > b,
                Predicate::LLVMIntUGE => a >= b,
                Predicate::LLVMIntSLT => signed(a) < signed(b),
                Predicate::LLVMIntSLE => signed(a) <= signed(b),
                Predicate::LLVMIntSGT => signed(a) > signed(b),
                Predicate::LLVMIntSGE => signed(a) >= signed(b),
            }),
            (LLVMCall, &[a, b]) => {
                let lanes_below = (1u64 << lane) - 1;
                match instruction.callee_name().split('.').collect::<Vec<_>>()[..] {
                    ["llvm", "amdgcn", "mbcnt", "lo"] => b + u64::from((a & lanes_below).count_ones()),
                    ["llvm", "amdgcn", "mbcnt", "hi"] => b + u64::from((a & lanes_below >> 32).count_ones()),
                    ["llvm", "umin", _] => a.min(b),
                    ["llvm", "umax", _] => a.max(b),
                    ["llvm", "smin", _] => signed(a).min(signed(b)) as u64,
                    ["llvm", "smax", _] => signed(a).max(signed(b)) as u64,
                    ["llvm", "usub", "sat", _] => a.saturating_sub(b),
                    _ => return None,
                }
            }
            _ => return None,
        })
    }
}
