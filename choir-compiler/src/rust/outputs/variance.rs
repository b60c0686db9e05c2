//! Which values come from a thread's place in the grid.
//!
//! `analysis::Uniformity` proves values equal within a block, and doubts the rest. A refusal needs the opposite: a
//! reason to think that they differ. So a load from one address counts as equal here; if it is not, that is a race.

use super::markers::Marker;
use super::paths::{Code, Output};
use crate::analysis::{Flow, base_object};
use crate::ir::{Block, Opcode, Value};
use crate::passes::llvm::shared_memory::SHARED;
use crate::symbols::{self, OP};
use choir_abi::{Param, ParamKind};
use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use std::collections::{HashMap, HashSet};

/// A set of ways in which two threads can differ: by lane, by warp and by block.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Among(u8);

impl Among {
    const LANES: Self = Self(1);
    const WARPS: Self = Self(2);
    const BLOCKS: Self = Self(4);
    /// The threads of one block.
    pub const BLOCK: Self = Self::LANES.and(Self::WARPS);
    pub const GRID: Self = Self::BLOCK.and(Self::BLOCKS);

    const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

pub(super) struct Variance {
    values: HashMap<Value, Among>,
    /// Of what is stored in each local or shared variable.
    contents: HashMap<Value, Among>,
}

impl Variance {
    /// What the branches that lead to `output`'s loops can depend on.
    pub fn of(code: &Code<'_, '_>, params: &[Param], output: Output<'_>) -> Self {
        let deciders = deciders(&code.flow);
        let instructions = code.kernel.instructions();
        let values = instructions.iter().filter_map(|&it| Some((it, of_other_loop(it, params, output)?))).collect();
        let mut this = Self { values, contents: HashMap::new() };
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for &instruction in &instructions {
                let decided = [instruction, instruction.block().as_value()];
                let branches = decided.iter().filter_map(|it| deciders.get(it)).flatten();
                let control = this.of_all(branches.copied());
                let among = this.work_out(instruction, control);
                has_grown |= grow(&mut this.values, instruction, among);
                if let Some((variable, kept)) = written_variable(instruction) {
                    has_grown |= grow(&mut this.contents, variable, Among(among.and(control).0 & kept.0));
                }
            }
        }
        this
    }

    /// Whether a value, or the way that a branch goes, differs among those threads.
    pub fn differs(&self, value: Value, among: Among) -> bool {
        self.of_all([value]).0 & among.0 != 0
    }

    fn of_all(&self, values: impl IntoIterator<Item = Value>) -> Among {
        values.into_iter().filter_map(|value| self.values.get(&value)).fold(Among::default(), |all, it| all.and(*it))
    }

    fn work_out(&self, instruction: Value, control: Among) -> Among {
        let operands = self.of_all(instruction.operands());
        let name = instruction.callee_name();
        let content = |address| self.contents.get(&base_object(address)).copied().unwrap_or_default();
        let words: Vec<&str> = match name.strip_prefix(OP) {
            Some(operation) => operation.split('_').collect(),
            None if instruction.is_phi() => return operands.and(control),
            None if instruction.is(Opcode::LLVMLoad) => return operands.and(content(instruction.operand(0))),
            None if instruction.is_call() => {
                return instruction.arguments().into_iter().map(content).fold(operands, Among::and);
            }
            None => return operands,
        };
        match words[..] {
            ["pure", "thread", "idx", ..] => Among::BLOCK,
            ["pure", "block", "idx", ..] => Among::BLOCKS,
            ["pure", "lane", "id"] => Among::LANES,
            ["pure", "warp", "id"] => Among::WARPS,
            ["block", "reduce", ..] => operands.without(Among::BLOCK),
            ["warp", "reduce", ..] | ["ballot"] | ["shuffle", ..] => operands.without(Among::LANES),
            ["pure", ..] | ["atomic", "load", ..] => operands,
            ["atomic", ..] => Among::GRID,
            _ => operands.and(Among::BLOCK),
        }
    }
}

/// How long another output's loop runs differs among threads, and so does all that it computes. The indices that an
/// `Out` reads would tell the same, but they also fill the fields in which rustc keeps the tags of `Option`s.
fn of_other_loop(instruction: Value, params: &[Param], output: Output<'_>) -> Option<Among> {
    let (Marker::Advance { param, is_in_row, .. }, Output::One(own, _)) = (Marker::of(instruction)?, output) else {
        return None;
    };
    let index = Some(param.as_int()? as usize).filter(|&index| index != own)?;
    let is_over_rows = params.get(index)?.kind == ParamKind::OutRows && is_in_row.as_int() == Some(0);
    Some(if is_over_rows { Among::BLOCKS } else { Among::GRID })
}

fn grow(all: &mut HashMap<Value, Among>, value: Value, more: Among) -> bool {
    let known = all.entry(value).or_default();
    let grown = known.and(more);
    std::mem::replace(known, grown) != grown
}

/// The local or shared variable that an instruction writes, and among whom it has separate copies.
fn written_variable(instruction: Value) -> Option<(Value, Among)> {
    let object = match instruction.opcode()? {
        Opcode::LLVMStore => base_object(instruction.operand(1)),
        _ if instruction.callee_name().starts_with("llvm.mem") => base_object(instruction.operand(0)),
        _ => return None,
    };
    let is_shared = object.ty().address_space() == Some(SHARED);
    (is_shared || object.is(Opcode::LLVMAlloca))
        .then_some((object, if is_shared { Among::BLOCKS } else { Among::GRID }))
}

/// The branches that decide whether a block runs, or which value a phi takes where their arms meet. Panics do not count.
fn deciders(flow: &Flow) -> HashMap<Value, Vec<Value>> {
    let onwards = |block: Block| -> Vec<Block> {
        let is_dead_end = |next: &Block| symbols::is_failing(*next) || next.terminator().is(Opcode::LLVMUnreachable);
        block.successors().into_iter().filter(|next| !is_dead_end(next)).collect()
    };
    let numbers: HashMap<Block, NodeIndex> = flow.order.iter().copied().zip((1..).map(NodeIndex::new)).collect();
    let mut reversed = DiGraph::<(), ()>::new();
    let exit = reversed.add_node(());
    for &block in &flow.order {
        let next: Vec<NodeIndex> = onwards(block).iter().map(|next| numbers[next]).collect();
        let next = next.iter().chain(next.is_empty().then_some(&exit));
        reversed.extend_with_edges(next.map(|&next| (next, numbers[&block])));
    }
    let post_dominators = simple_fast(&reversed, exit);

    let mut deciders: HashMap<Value, Vec<Value>> = HashMap::new();
    for &block in flow.order.iter().filter(|&&block| onwards(block).len() > 1) {
        let meeting = post_dominators.immediate_dominator(numbers[&block]);
        let meeting = meeting.filter(|&node| node != exit).map(|node| flow.order[node.index() - 1]);
        let mut pending = onwards(block);
        let mut between = HashSet::new();
        while let Some(next) = pending.pop() {
            if Some(next) != meeting && between.insert(next) {
                pending.extend(onwards(next));
            }
        }
        let is_choice = |phi: &Value| {
            let arms = phi.incoming().into_iter().filter(|(_, from)| *from == block || between.contains(from));
            arms.map(|(value, _)| value).collect::<HashSet<_>>().len() > 1
        };
        let choices = meeting.into_iter().flat_map(Block::phis).filter(is_choice);
        for decided in choices.chain(between.iter().map(|it| it.as_value())) {
            deciders.entry(decided).or_default().push(block.terminator());
        }
    }
    deciders
}
