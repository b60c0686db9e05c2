//! Which values come from a thread's place in the grid.
//!
//! `analysis::Uniformity` proves values equal within a block, and doubts the rest. A refusal needs the opposite: a
//! reason to think that they differ. So a load from one address counts as equal here; if it is not, that is a race.

use super::markers::Marker;
use super::paths::{Followed, Relevant, is_vote};
use crate::analysis::{Flow, base_object, closure, is_arithmetic, post_dominators};
use crate::ir::{Block, Opcode, Value};
use crate::symbols::{self, OP, SHARED};
use choir_abi::{Param, ParamKind};
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

/// A set of ways in which two threads can differ: within a block, and from block to block.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Among(u8);

impl Among {
    /// The threads of one block.
    pub const BLOCK: Self = Self(1);
    const BLOCKS: Self = Self(2);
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
    pub fn of(code: &Relevant<'_, '_>, params: &[Param], output: Followed<'_>) -> Self {
        let deciders = deciders(&code.flow);
        let instructions = code.kernel.instructions();
        let mut functions = HashMap::new();
        let source = |&call: &Value| {
            let of_callee = defined_callee(call).map(|callee| of_function(callee, &mut functions));
            Some((call, of_callee.or_else(|| of_other_loop(call, params, output))?))
        };
        let values = instructions.iter().filter_map(source).collect();
        let totals = made_of_shuffles(&instructions);
        let mut this = Self { values, contents: HashMap::new() };
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for &instruction in &instructions {
                let decided = [instruction, instruction.block().as_value()];
                let branches = decided.iter().filter_map(|it| deciders.get(it)).flatten();
                let control = this.of_all(branches.copied());
                let evened_out = if totals.contains(&instruction) { Among::BLOCK } else { Among::default() };
                let among = this.work_out(instruction, control).without(evened_out);
                has_grown |= grow(&mut this.values, instruction, among);
                let written = this.values[&instruction].and(control);
                for (variable, copies) in written_addresses(instruction).into_iter().filter_map(variable_at) {
                    has_grown |= grow(&mut this.contents, variable, Among(written.0 & copies.0));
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
        let content = |address| self.contents.get(&base_object(address)).copied().unwrap_or_default();
        match instruction.opcode() {
            Some(Opcode::LLVMPHI) => operands.and(control),
            Some(Opcode::LLVMLoad) => operands.and(content(instruction.operand(0))),
            Some(Opcode::LLVMCall) => of_operation(instruction, operands)
                .unwrap_or_else(|| instruction.arguments().into_iter().map(content).fold(operands, Among::and)),
            _ => operands,
        }
    }
}

/// `None` unless it is the call of a device operation.
fn of_operation(call: Value, operands: Among) -> Option<Among> {
    let name = call.callee_name();
    let words: Vec<&str> = name.strip_prefix(OP)?.split('_').collect();
    Some(match words[..] {
        ["pure", "thread", "idx", ..] | ["pure", "lane" | "warp", "id"] => Among::BLOCK,
        ["pure", "block", "idx", ..] => Among::BLOCKS,
        // A block may be a single warp.
        _ if is_vote(call) => operands.without(Among::BLOCK),
        ["shuffle", ..] => operands.without(Among::BLOCK),
        ["pure", ..] | ["atomic", "load", ..] => operands,
        ["atomic", ..] => Among::GRID,
        _ => operands.and(Among::BLOCK),
    })
}

/// The numbers that take in another lane's value. Any of them may be a total, as of `sum += shuffle_xor(sum, bits)`.
fn made_of_shuffles(instructions: &[Value]) -> HashSet<Value> {
    let is_shuffle = |call: &Value| call.callee_name().strip_prefix(OP).is_some_and(|it| it.starts_with("shuffle"));
    let carries_on = |user: &Value| (user.is_phi() || is_arithmetic(*user)) && user.ty().int_bits() != Some(1);
    closure(instructions.iter().copied().filter(is_shuffle), |value| value.users().into_iter().filter(carries_on))
}

fn defined_callee(call: Value) -> Option<Value> {
    call.callee().filter(|callee| !callee.is_declaration())
}

/// A function that was not inlined may return anything that it, or one that it calls, finds out.
fn of_function(function: Value, known: &mut HashMap<Value, Among>) -> Among {
    if let Entry::Vacant(unknown) = known.entry(function) {
        unknown.insert(Among::default());
        for call in function.instructions() {
            let inner = defined_callee(call).map(|callee| of_function(callee, known));
            grow(known, function, inner.or_else(|| of_operation(call, Among::default())).unwrap_or_default());
        }
    }
    known[&function]
}

/// How long another output's loop runs differs among threads, and so does all that it computes. The indices that an
/// `Out` reads would tell the same, but they also fill the fields in which rustc keeps the tags of `Option`s.
fn of_other_loop(instruction: Value, params: &[Param], output: Followed<'_>) -> Option<Among> {
    let (Marker::Advance { param, is_in_row, .. }, Some((own, _))) = (Marker::of(instruction)?, output.param()) else {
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

fn written_addresses(instruction: Value) -> Vec<Value> {
    if instruction.is(Opcode::LLVMStore) {
        vec![instruction.operand(1)]
    } else if instruction.callee_name().starts_with("llvm.mem") {
        vec![instruction.operand(0)]
    } else {
        defined_callee(instruction).map(|_| instruction.arguments()).unwrap_or_default()
    }
}

/// The local or shared variable that an address is in, and among whom it has separate copies.
fn variable_at(address: Value) -> Option<(Value, Among)> {
    let object = base_object(address);
    let is_shared = object.ty().address_space() == Some(SHARED);
    let copies = if is_shared { Among::BLOCKS } else { Among::GRID };
    (is_shared || object.is(Opcode::LLVMAlloca)).then_some((object, copies))
}

/// The branches that decide whether a block runs, or which value a phi takes where their arms meet. Panics do not count.
fn deciders(flow: &Flow) -> HashMap<Value, Vec<Value>> {
    let onwards = |block: Block| -> Vec<Block> {
        let is_dead_end = |next: &Block| symbols::is_failing(*next) || next.terminator().is(Opcode::LLVMUnreachable);
        block.successors().into_iter().filter(|next| !is_dead_end(next)).collect()
    };
    let meetings = post_dominators(&flow.order, onwards);
    let mut deciders: HashMap<Value, Vec<Value>> = HashMap::new();
    for &block in flow.order.iter().filter(|&&block| onwards(block).len() > 1) {
        let meeting = meetings.get(&block).copied();
        let before_meeting = |from: Block| onwards(from).into_iter().filter(|&next| Some(next) != meeting);
        let between = closure(before_meeting(block), before_meeting);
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
