//! How a loop's integers move within a stretch.

use crate::analysis::{Flow, Loop, check_condition, closure, is_arithmetic};
use crate::backend::cpu::pieces::Piece;
use crate::backend::cpu::stride::{self, most_stride};
use crate::ir::{Block, Module, Opcode::*, Value};
use std::collections::{HashMap, HashSet};

pub(super) struct Motion<'a> {
    pub this: &'a Loop,
    /// What each round adds to a value, with wrapping, as long as its pieces last.
    strides: HashMap<Value, i64>,
    pub pieces: HashMap<Value, Piece>,
    /// What the addresses, the guards and the divisions are made of.
    steering: HashSet<Value>,
    /// What the checks compare.
    checked: HashSet<Value>,
}

impl<'a> Motion<'a> {
    pub fn of(module: &Module<'_>, this: &'a Loop, latch: Block) -> Self {
        let (mut steering, mut checked) = (Vec::new(), Vec::new());
        for instruction in this.instructions().filter(|&it| it != latch.terminator()) {
            match instruction.opcode() {
                Some(LLVMBr) if check_condition(instruction).is_some() => {
                    checked.extend(
                        check_condition(instruction)
                            .filter(|it| it.is_instruction())
                            .into_iter()
                            .flat_map(Value::operands),
                    );
                }
                Some(LLVMBr) => steering.extend(instruction.as_branch().map(|branch| branch.0)),
                Some(LLVMLoad | LLVMSwitch) => steering.push(instruction.operand(0)),
                Some(LLVMStore) => steering.push(instruction.operand(1)),
                _ if is_division(instruction) && !instruction.operand(1).is_constant() => steering.push(instruction),
                _ => {}
            }
        }
        let is_followed = |it: Value| this.defines(it) && is_arithmetic(it) && it.ty().float_bits().is_none();
        let [steering, checked] = [steering, checked]
            .map(|roots| closure(roots, |value| if is_followed(value) { value.operands() } else { Vec::new() }));
        let mut motion = Self { this, strides: HashMap::new(), pieces: HashMap::new(), steering, checked };
        for instruction in this.instructions().filter(|it| it.ty().int_bits().is_some_and(|bits| bits <= 64)) {
            let stride =
                motion.find_stride(module, instruction).filter(|it| it.unsigned_abs() <= most_stride(instruction));
            motion.strides.extend(stride.map(|stride| (instruction, stride)));
        }
        motion
    }

    pub fn stride(&self, value: Value) -> Option<i64> {
        if self.this.defines(value) { self.strides.get(&value).copied() } else { Some(0) }
    }

    pub fn is_still(&self, value: Value) -> bool {
        self.stride(value) == Some(0)
    }

    /// The conditions within the loop that hold whenever `block` runs, and that do not change within a stretch. Checks
    /// are not among them.
    pub fn still_guards(&self, flow: &Flow, block: Block) -> Vec<(Value, bool)> {
        let mut guards = flow.guards(block);
        guards.truncate(guards.len() - flow.guards(self.this.header).len());
        guards.retain(|&(condition, _)| self.steering.contains(&condition) && self.is_still(condition));
        guards
    }

    fn find_stride(&mut self, module: &Module<'_>, instruction: Value) -> Option<i64> {
        let of = |at| self.stride(instruction.operand(at));
        if instruction.is_phi() {
            return stride::of_counter(module, self.this, instruction);
        } else if !is_arithmetic(instruction) {
            return None;
        } else if instruction.operands().into_iter().all(|operand| self.is_still(operand)) {
            let is_signed = instruction.is(LLVMSDiv) || instruction.is(LLVMSRem);
            let may_overflow = is_signed && instruction.operand(1).as_int().is_none_or(|divisor| divisor <= 0);
            let is_plain = !instruction.is(LLVMExtractElement) && !instruction.is(LLVMExtractValue);
            return (is_plain && !may_overflow).then_some(0);
        } else if !matches!(instruction.ty().int_bits(), Some(1 | 32 | 64)) {
            return None;
        }
        let is_word = instruction.ty().int_bits() != Some(1);
        let linear = match instruction.opcode()? {
            LLVMSelect if of(0) == Some(0) && of(1) == of(2) => of(1),
            _ => stride::of_linear(module, instruction, of),
        };
        linear.filter(|_| is_word).or_else(|| {
            let piece = Piece::of(instruction, |operand| self.stride(operand))?;
            self.pieces.insert(instruction, piece);
            Some(piece.stride)
        })
    }

    /// Whether anything moves in a way that the vectoriser would not follow.
    pub fn gains(&self) -> bool {
        let is_plain = |value: Value| value.is(LLVMZExt) && self.never_wraps(value.operand(0));
        // The prover has few rules for indices that fall.
        let falls = self.checked.iter().any(|&it| self.stride(it).is_some_and(|stride| stride < 0));
        falls
            || self
                .pieces
                .keys()
                .any(|&it| self.steering.contains(&it) && self.strides.contains_key(&it) && !is_plain(it))
    }

    /// Whether LLVM has been told so.
    fn never_wraps(&self, value: Value) -> bool {
        let is_exact = || value.is(LLVMOr) && value.is_disjoint() || value.has_no_unsigned_wrap();
        self.is_still(value)
            || value.is_phi()
            || is_exact() && value.operands().into_iter().all(|it| self.never_wraps(it))
    }

    /// The values that the copy takes from the stretch's start, each with its stride.
    pub fn replaced(&self) -> impl Iterator<Item = (Value, i64)> {
        let is_wanted = |it: &Value| self.steering.contains(it) || self.checked.contains(it);
        let strided = self.this.instructions().filter(is_wanted).filter_map(|it| Some((it, self.stride(it)?)));
        strided.filter(|&(value, stride)| !value.is_phi() && (stride == 0 || self.pieces.contains_key(&value)))
    }
}

pub(super) fn is_division(instruction: Value) -> bool {
    matches!(instruction.opcode(), Some(LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem))
}
