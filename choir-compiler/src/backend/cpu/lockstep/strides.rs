//! How each value differs from lane to lane, among the lanes that are running, and where all of them are.

use super::nest::Nest;
use crate::backend::cpu::loop_marks;
use crate::backend::cpu::pieces::Piece;
use crate::backend::cpu::stride::{MOST_STRIDE, most_stride, of_linear};
use crate::ir::{Block, Module, Opcode, Predicate::*, Value};
use crate::symbols::SETTLE;
use Opcode::*;
use std::collections::{HashMap, HashSet};

/// What each lane adds to the one before it, with wrapping.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stride {
    pub factor: i64,
    /// A further factor, such as the length of a row. It is unsigned, and the same for all of the loop's threads.
    pub scale: Option<Value>,
}

impl Stride {
    const NONE: Self = Self::constant(0);

    pub const fn constant(factor: i64) -> Self {
        Self { factor, scale: None }
    }
}

pub(super) struct Strides {
    pub lanes: u32,
    index: Value,
    /// `None` if the lanes follow no rule.
    known: HashMap<Value, Option<Stride>>,
    /// The values whose stride is yet to be tested.
    hopes: HashMap<Value, Piece>,
    /// The loads that are yet to be shown to give all lanes the same.
    alike: HashSet<Value>,
    /// The blocks that all lanes run together, or none.
    full: HashSet<Block>,
    /// The instructions that no thread reaches after a store.
    untouched: HashSet<Value>,
}

impl Strides {
    /// Starts from the guess that phis are regular, and gives it up until nothing changes. Those of `hopeful` that have
    /// a stride only piece by piece are taken to have it.
    pub fn of(
        module: &Module<'_>,
        nest: &Nest<'_>,
        lanes: u32,
        hopeful: &HashSet<Value>,
        untouched: &HashSet<Value>,
    ) -> Self {
        let known = HashMap::from([(nest.index, Some(Stride::constant(1)))]);
        let alike = hopeful.iter().copied().filter(|&it| loop_marks::may_be_alike(it)).collect();
        let (hopes, full) = (HashMap::new(), HashSet::new());
        let mut this = Self { lanes, index: nest.index, known, hopes, alike, full, untouched: untouched.clone() };
        let (mut is_first_round, mut changed) = (true, true);
        while std::mem::take(&mut changed) {
            this.hopes.clear();
            for instruction in nest.instructions().filter(|&it| it != nest.index) {
                let mut stride = if instruction.is_phi() {
                    this.of_phi(nest, instruction, is_first_round)
                } else {
                    this.of_result(module, nest, instruction)
                };
                let hope = (stride.is_none() && hopeful.contains(&instruction)).then(|| this.of_piece(instruction));
                stride = stride.or(hope.flatten().map(|hope| hope.1));
                let old = this.known.get(&instruction).copied();
                let stride = stride.filter(|&it| fits(it, instruction) && old.is_none_or(|old| old == stride));
                this.hopes.extend(stride.and(hope.flatten()).map(|hope| (instruction, hope.0)));
                changed |= this.known.insert(instruction, stride) != Some(stride);
            }
            is_first_round = false;
        }
        this.full = this.full_blocks(nest);
        this
    }

    pub fn of_value(&self, value: Value) -> Option<Stride> {
        self.known.get(&value).copied().unwrap_or(Some(Stride::NONE))
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.of_value(value) == Some(Stride::NONE)
    }

    /// Whether the first lane's value tells the others'.
    pub fn is_scalar(&self, value: Value) -> bool {
        self.of_value(value).is_some()
    }

    pub fn hope(&self, value: Value) -> Option<Piece> {
        self.hopes.get(&value).copied()
    }

    pub fn count_hopes(&self) -> usize {
        self.hopes.len() + self.alike.len()
    }

    pub fn is_full(&self, block: Block) -> bool {
        self.full.contains(&block)
    }

    /// Whether the group can still leave its threads to the original loop when it comes to this instruction.
    pub fn can_give_up(&self, instruction: Value) -> bool {
        self.untouched.contains(&instruction) && self.is_full(instruction.block())
    }

    /// Whether the lanes that come to `block` may do so by different edges, or in different rounds of a loop.
    pub fn is_join(&self, nest: &Nest<'_>, block: Block) -> bool {
        nest.places[&block].forks.iter().any(|&fork| !self.is_uniform(fork))
    }

    /// Whether it is a load that is taken to give all lanes the same, which is yet to be tested.
    pub fn is_alike(&self, instruction: Value) -> bool {
        self.alike.contains(&instruction)
    }

    /// The rule by which the instruction may have a stride, and that stride.
    pub fn of_piece(&self, instruction: Value) -> Option<(Piece, Stride)> {
        let piece = Piece::of(instruction, |operand| Some(self.of_value(operand)?.factor))?;
        let moving = self.of_value(piece.moving())?;
        let are_alike = |it: Value| self.is_uniform(it) || self.of_value(it) == Some(moving);
        let suits = moving.scale.is_none() || piece.suits_any_step();
        let stride = Stride { factor: piece.stride, scale: moving.scale.filter(|_| piece.stride != 0) };
        let is_word = matches!(instruction.ty().int_bits(), Some(1 | 32 | 64));
        (suits && is_word && instruction.operands().into_iter().all(are_alike)).then_some((piece, stride))
    }

    fn full_blocks(&self, nest: &Nest<'_>) -> HashSet<Block> {
        let mut parted = HashSet::new();
        // The loops that only some lanes enter. Others are parted only by their own exits.
        let mut entered_apart = HashSet::new();
        loop {
            let before = parted.len() + entered_apart.len();
            for &block in &nest.blocks[1..] {
                let place = &nest.places[&block];
                let has_left = nest.loop_at(place.parent).is_some_and(|it| !it.contains(block));
                if place.gets_all && if has_left { &entered_apart } else { &parted }.contains(&place.parent) {
                    parted.insert(block);
                }
            }
            for &from in nest.blocks.iter().filter(|&&from| from != nest.latch) {
                if parted.contains(&from) || nest.condition(from).is_some_and(|it| !self.is_uniform(it)) {
                    let reached = nest.successors(from).into_iter();
                    for to in reached.filter(|to| nest.places.get(to).is_some_and(|place| !place.gets_all)) {
                        parted.insert(to);
                        entered_apart.extend(nest.loop_at(to).filter(|it| !it.contains(from)).map(|_| to));
                    }
                }
            }
            if parted.len() + entered_apart.len() == before {
                return nest.blocks.iter().copied().filter(|block| !parted.contains(block)).collect();
            }
        }
    }

    fn of_phi(&self, nest: &Nest<'_>, phi: Value, is_first_round: bool) -> Option<Stride> {
        let own_loop = nest.loop_at(phi.block()).filter(|_| is_first_round);
        let edges = phi.incoming().into_iter().filter(|edge| own_loop.is_none_or(|it| !it.contains(edge.1)));
        self.in_common(edges.map(|edge| edge.0)).filter(|_| !self.is_join(nest, phi.block()))
    }

    /// An undefined value, such as the payload of a `None`, may have any stride.
    fn in_common(&self, values: impl Iterator<Item = Value>) -> Option<Stride> {
        let strides = values.filter(|value| !value.is_undefined()).map(|value| self.of_value(value));
        strides.reduce(|a, b| a.filter(|_| a == b)).unwrap_or(Some(Stride::NONE))
    }

    fn of_result(&self, module: &Module<'_>, nest: &Nest<'_>, instruction: Value) -> Option<Stride> {
        let operands = instruction.operands();
        if instruction.is(LLVMAtomicRMW) {
            return None;
        } else if self.is_alike(instruction) {
            return Some(Stride::NONE);
        }
        // The lanes take a loop's copy without checks only if all of them may.
        if operands.iter().all(|&operand| self.is_uniform(operand)) || instruction.callee_name() == SETTLE {
            return Some(Stride::NONE);
        }
        let is_equality = instruction.is(LLVMICmp) && matches!(instruction.predicate(), LLVMIntEQ | LLVMIntNE);
        // As when an iterator meets the end of its row.
        if is_equality && self.is_scalar(operands[0]) && self.of_value(operands[0]) == self.of_value(operands[1]) {
            return Some(Stride::NONE);
        }
        let ty = instruction.ty();
        if !matches!(ty.int_bits(), Some(32 | 64)) && ty.address_space().is_none() {
            return None;
        }
        let stride = |at: usize| self.of_value(operands[at]);
        let is_narrow = |&index: &Value| !self.is_uniform(index) && index.ty().int_bits() != Some(64);
        match instruction.opcode()? {
            LLVMSelect if self.is_uniform(operands[0]) => self.in_common(operands.into_iter().skip(1)),
            LLVMZExt | LLVMSExt if self.is_aligned(operands[0]) => Some(Stride::constant(1)),
            // A narrower index may wrap.
            LLVMGetElementPtr if operands[1..].iter().any(is_narrow) => None,
            LLVMMul if !operands[1].is_constant() => {
                let fixed = (0..2).find(|&at| nest.is_given(operands[at]))?;
                let factor = stride(1 - fixed).filter(|it| it.scale.is_none())?.factor;
                Some(Stride { factor, scale: Some(operands[fixed]) })
            }
            _ => {
                let moving = operands.iter().filter(|&&it| !self.is_uniform(it));
                let scale = moving.map(|&it| Some(self.of_value(it)?.scale)).reduce(|a, b| a.filter(|_| a == b))??;
                let factor = of_linear(module, instruction, |at| Some(stride(at)?.factor))?;
                Some(Stride { factor, scale: scale.filter(|_| factor != 0) })
            }
        }
    }

    /// Whether the lanes count up by ones from a multiple of their number, so that they cannot wrap.
    fn is_aligned(&self, value: Value) -> bool {
        let operand = |at| value.operand(at);
        let is_offset = |it| self.is_uniform(it) && self.is_multiple(it, &mut Vec::new());
        value == self.index
            || self.of_value(value) == Some(Stride::constant(1))
                && match value.opcode() {
                    Some(LLVMAdd | LLVMOr) => {
                        (0..2).any(|at| self.is_aligned(operand(at)) && is_offset(operand(1 - at)))
                    }
                    Some(LLVMZExt | LLVMSExt | LLVMTrunc) => self.is_aligned(operand(0)),
                    _ => false,
                }
    }

    /// Whether an integer is a multiple of the number of lanes. `seen` are the phis on the way here.
    fn is_multiple(&self, value: Value, seen: &mut Vec<Value>) -> bool {
        const MOST_SEEN: usize = 32;
        let lanes = i64::from(self.lanes);
        if let Some(number) = value.as_int() {
            return number % lanes == 0;
        } else if value.is_phi() && seen.contains(&value) {
            return true;
        } else if !value.is_instruction() || seen.len() == MOST_SEEN {
            return false;
        }
        seen.push(value);
        let constant = || value.operand(1).as_int();
        match value.opcode() {
            Some(LLVMShl) => constant().is_some_and(|shift| shift >= lanes.ilog2().into()),
            Some(LLVMMul | LLVMAnd) => constant().is_some_and(|factor| factor % lanes == 0),
            Some(LLVMAdd | LLVMSub | LLVMOr | LLVMPHI | LLVMZExt | LLVMSExt | LLVMTrunc) => {
                value.operands().into_iter().all(|operand| self.is_multiple(operand, seen))
            }
            _ => false,
        }
    }
}

fn fits(stride: Stride, value: Value) -> bool {
    stride.factor.unsigned_abs() <= if stride.scale.is_none() { most_stride(value) } else { MOST_STRIDE }
}
