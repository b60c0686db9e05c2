//! Runs a small function on integers, with LLVM's rules for poison. It shares nothing with the provers.

use super::{Opcode, Predicate, Value, Wrapping};
use Opcode::*;
use std::collections::HashMap;

/// `None` is poison.
type Bits = Option<u64>;

/// A loop that goes on for longer is taken never to end.
const MOST_BLOCKS: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Returned,
    Panicked,
    Endless,
    /// It divided by zero, or branched on poison or made an address of it.
    Undefined,
}

#[derive(Clone, Copy)]
enum Operand {
    Constant(u64),
    Register(usize),
}

struct Instruction {
    register: usize,
    opcode: Opcode,
    /// Of a call: the second part of an intrinsic's name, or all of another's.
    callee: String,
    predicate: Option<Predicate>,
    wrapping: Wrapping,
    is_disjoint: bool,
    bits: u32,
    /// With the width of each.
    operands: Vec<(Operand, u32)>,
    /// A branch's successors, or where a phi's values come from.
    blocks: Vec<usize>,
}

pub(crate) struct Program {
    blocks: Vec<Vec<Instruction>>,
    registers: usize,
}

fn width(value: Value) -> u32 {
    value.ty().int_bits().unwrap_or(64)
}

fn wrap(number: i128, bits: u32) -> u64 {
    (number & ((1 << bits) - 1)) as u64
}

fn signed(number: u64, bits: u32) -> i128 {
    i128::from(number) - (i128::from(number >> (bits - 1)) << bits)
}

impl Program {
    pub fn of(function: Value) -> Self {
        let registers: HashMap<Value, usize> =
            function.params().into_iter().chain(function.instructions()).zip(0..).collect();
        let blocks = function.blocks();
        let operand = |value: Value| match registers.get(&value) {
            Some(&register) => (Operand::Register(register), width(value)),
            None => (Operand::Constant(wrap(value.as_int().unwrap_or(0).into(), width(value))), width(value)),
        };
        let decode = |it: Value| {
            let opcode = it.opcode().unwrap();
            let (operands, targets) = match opcode {
                LLVMCall => (it.arguments(), Vec::new()),
                LLVMBr => (Vec::from_iter(it.as_branch().map(|branch| branch.0)), it.block().successors()),
                LLVMSwitch => {
                    let cases = it.cases().into_iter().map(|case| case.0);
                    ([it.operand(0)].into_iter().chain(cases).collect(), it.block().successors())
                }
                LLVMPHI => it.incoming().into_iter().unzip(),
                _ => (it.operands(), Vec::new()),
            };
            let name = it.callee_name();
            Instruction {
                register: registers[&it],
                opcode,
                callee: name.split('.').nth(1).unwrap_or(&name).into(),
                predicate: it.is(LLVMICmp).then(|| it.predicate()),
                wrapping: it.wrapping(),
                is_disjoint: it.is(LLVMOr) && it.is_disjoint(),
                bits: width(it),
                operands: operands.into_iter().map(operand).collect(),
                blocks: targets.iter().map(|to| blocks.iter().position(|block| block == to).unwrap()).collect(),
            }
        };
        let decoded = blocks.iter().map(|block| block.instructions().into_iter().map(decode).collect());
        Self { blocks: decoded.collect(), registers: registers.len() }
    }

    /// How one thread ends, and the index of each address that it makes. `place` answers the calls of operations.
    pub fn run(&self, arguments: &[u64], place: &dyn Fn(&str) -> u64) -> (Ending, Vec<u64>) {
        let mut registers: Vec<Bits> = arguments.iter().copied().map(Some).collect();
        registers.resize(self.registers, Some(0));
        let (mut indices, mut from, mut block) = (Vec::new(), 0, 0);
        for _ in 0..MOST_BLOCKS {
            let on_entry = registers.clone();
            for it in &self.blocks[block] {
                let read = |index: usize, registers: &[Bits]| match it.operands.get(index).map(|operand| operand.0) {
                    Some(Operand::Register(register)) => registers[register],
                    Some(Operand::Constant(constant)) => Some(constant),
                    None => Some(0),
                };
                let (first, second) = (read(0, &registers), read(1, &registers));
                let divides = matches!(it.opcode, LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem);
                registers[it.register] = match (it.opcode, first, second) {
                    (LLVMRet, ..) => return (Ending::Returned, indices),
                    (LLVMCall, ..) if it.callee == "__choir_panic" => return (Ending::Panicked, indices),
                    (LLVMCall, ..) if it.operands.is_empty() => Some(place(&it.callee)),
                    (LLVMPHI, ..) => read(it.blocks.iter().position(|&it| it == from).unwrap(), &on_entry),
                    (LLVMBr | LLVMSwitch, None, _) | (LLVMGetElementPtr, _, None) => {
                        return (Ending::Undefined, indices);
                    }
                    (_, _, None | Some(0)) if divides => return (Ending::Undefined, indices),
                    (LLVMBr, Some(condition), _) => {
                        (from, block) = (block, it.blocks[usize::from(it.blocks.len() == 2 && condition == 0)]);
                        None
                    }
                    (LLVMSwitch, ..) => {
                        let case = (1..it.operands.len()).find(|&case| read(case, &registers) == first);
                        (from, block) = (block, it.blocks[case.unwrap_or(0)]);
                        None
                    }
                    (LLVMGetElementPtr, Some(base), Some(index)) => {
                        indices.push(index);
                        Some(wrap(i128::from(base) + signed(index, it.operands[1].1), 64))
                    }
                    (LLVMSelect, Some(condition), _) => read(if condition == 0 { 2 } else { 1 }, &registers),
                    (_, Some(first), Some(second)) => it.compute(first, second),
                    _ => None,
                };
            }
        }
        (Ending::Endless, indices)
    }
}

impl Instruction {
    fn compute(&self, first: u64, second: u64) -> Bits {
        use Predicate::*;
        let from = self.operands[0].1;
        let (a, b) = (i128::from(first), i128::from(second));
        let (x, y) = (signed(first, from), signed(second, from));
        let shift = || (b < self.bits.into()).then_some(b);
        let (as_unsigned, as_signed) = match self.opcode {
            LLVMAdd => (a + b, x + y),
            LLVMSub => (a - b, x - y),
            LLVMMul => (a.wrapping_mul(b), x * y),
            LLVMShl => (a << shift()?, x << shift()?),
            _ => (0, 0),
        };
        let result = match (self.opcode, &*self.callee) {
            (LLVMAdd | LLVMSub | LLVMMul | LLVMShl, _) => {
                let bits = wrap(as_unsigned, self.bits);
                let is_broken = self.wrapping.never_unsigned && i128::from(bits) != as_unsigned
                    || self.wrapping.never_signed && signed(bits, self.bits) != as_signed;
                return (!is_broken).then_some(bits);
            }
            (LLVMOr, _) if self.is_disjoint && a & b != 0 => return None,
            (LLVMOr, _) => a | b,
            (LLVMAnd, _) => a & b,
            (LLVMXor, _) => a ^ b,
            (LLVMUDiv, _) => a / b,
            (LLVMURem, _) => a % b,
            (LLVMSDiv, _) => x / y,
            (LLVMSRem, _) => x % y,
            (LLVMLShr, _) => a >> shift()?,
            (LLVMAShr, _) => x >> shift()?,
            (LLVMZExt | LLVMTrunc | LLVMFreeze, _) | (LLVMCall, "expect" | "__choir_settle") => a,
            (LLVMSExt, _) => x,
            (LLVMCall, "umin") => a.min(b),
            (LLVMCall, "umax") => a.max(b),
            (LLVMCall, "smin") => x.min(y),
            (LLVMCall, "smax") => x.max(y),
            (LLVMCall, "usub") => (a - b).max(0),
            (LLVMCall, "abs") => x.abs(),
            // It stands for data: the prover knows nothing of it.
            (LLVMCall, "ctpop") => (first.count_ones() * 5).into(),
            (LLVMICmp, _) => i128::from(match self.predicate? {
                LLVMIntEQ => a == b,
                LLVMIntNE => a != b,
                LLVMIntULT => a < b,
                LLVMIntULE => a <= b,
                LLVMIntUGT => a > b,
                LLVMIntUGE => a >= b,
                LLVMIntSLT => x < y,
                LLVMIntSLE => x <= y,
                LLVMIntSGT => x > y,
                LLVMIntSGE => x >= y,
            }),
            other => panic!("the interpreter lacks {other:?}"),
        };
        Some(wrap(result, self.bits))
    }
}
