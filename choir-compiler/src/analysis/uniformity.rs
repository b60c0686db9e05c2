//! Which values are the same in all threads of a block, and which blocks those threads run together.
//!
//! A thread that can no longer reach a synchronising call has left: it is as good as finished, and those that stay
//! are still together. So `if i >= n { return; }` and bounds checks make nothing after them divergent. A pass that
//! needs every thread to be there must also ask for [`Uniformity::early_exits`].
//!
//! A value is uniform only if it comes from arguments, the block's own indices and memory that nothing writes, by
//! arithmetic and by branches on such values. It is the same for threads that are in the same round of each loop.

use super::{Flow, base_object, closure, is_arithmetic, post_dominators};
use crate::ir::{Block, Opcode, Value};
use crate::symbols;
use std::collections::HashSet;

pub(crate) struct Uniformity {
    divergent_values: HashSet<Value>,
    divergent_blocks: HashSet<Block>,
    /// The blocks from which a synchronising call can be reached. The answers hold for these alone.
    staying: HashSet<Block>,
}

impl Uniformity {
    pub fn of(function: Value, flow: &Flow) -> Self {
        let instructions: Vec<Value> = flow.order.iter().flat_map(|block| block.instructions()).collect();
        let synchronising = instructions.iter().filter(|it| it.is_convergent()).map(|it| it.block());
        let staying = flow.reaching(synchronising, |_| false);
        let mut this = Self { divergent_values: HashSet::new(), divergent_blocks: HashSet::new(), staying };
        let mut pending: Vec<Value> = instructions.into_iter().filter(|&it| differs_by_itself(it, function)).collect();
        while !pending.is_empty() {
            while let Some(value) = pending.pop() {
                if this.divergent_values.insert(value) {
                    pending.extend(value.users());
                }
            }
            pending = this.spread_through_branches(flow);
            pending.retain(|phi| !this.divergent_values.contains(phi));
        }
        this
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        !self.divergent_values.contains(&value)
    }

    /// Whether the threads that have not left all run `block` together.
    pub fn runs_together(&self, block: Block) -> bool {
        !self.divergent_blocks.contains(&block)
    }

    /// Whether some threads may finish, other than by a panic, while others go on to synchronise.
    pub fn some_leave_early(&self) -> bool {
        self.staying.iter().any(|&block| !self.early_exits(block).into_iter().all(symbols::is_failing))
    }

    /// The successors of `block` by which some threads may leave, or panic, while others go on to synchronise.
    pub fn early_exits(&self, block: Block) -> Vec<Block> {
        let apart = !self.is_uniform(block.terminator()) || !self.runs_together(block);
        let (stay, mut leave): (Vec<Block>, Vec<Block>) =
            block.successors().into_iter().partition(|next| self.staying.contains(next));
        // Threads that part after their last synchronising call leave nobody waiting.
        let others_stay = !stay.is_empty() || !self.runs_together(block);
        leave.retain(|exit| apart && others_stay && !exit.start().is(Opcode::LLVMUnreachable));
        leave
    }

    /// The successors of `block` that its threads may take and still count.
    fn edges(&self, block: Block) -> Vec<Block> {
        let mut successors = block.successors();
        let apart = !self.is_uniform(block.terminator());
        successors.retain(|&next| self.staying.contains(&next) || !(apart || symbols::is_failing(next)));
        successors
    }

    /// Marks the blocks between each divergent branch and the place where its arms meet. Gives their phis.
    fn spread_through_branches(&mut self, flow: &Flow) -> Vec<Value> {
        let blocks: Vec<Block> = flow.order.iter().copied().filter(|block| self.staying.contains(block)).collect();
        let meetings = post_dominators(&blocks, |block| self.edges(block));
        let mut phis = Vec::new();
        for &block in &blocks {
            let arms = self.edges(block);
            if self.is_uniform(block.terminator()) || arms.iter().all(|&next| next == arms[0]) {
                continue;
            }
            let meeting = meetings.get(&block);
            let is_between = |next: &Block| Some(next) != meeting && self.staying.contains(next);
            let onwards = |from: Block| self.edges(from).into_iter().filter(is_between);
            let newly_divergent =
                closure(onwards(block), onwards).into_iter().filter(|&it| self.divergent_blocks.insert(it));
            phis.extend(newly_divergent.chain(meeting.copied()).flat_map(Block::phis));
        }
        phis
    }
}

/// Whether an instruction may give threads different results from equal operands.
fn differs_by_itself(instruction: Value, function: Value) -> bool {
    if instruction.ty().is_void() || instruction.is_phi() || is_arithmetic(instruction) {
        false
    } else if instruction.is(Opcode::LLVMLoad) {
        !is_unchanging(base_object(instruction.operand(0)), function)
    } else {
        !symbols::is_uniform_call(&instruction.callee_name())
    }
}

/// Whether nothing writes the object during the launch.
pub(crate) fn is_unchanging(object: Value, function: Value) -> bool {
    match function.position_of(object) {
        Some(param) => function.has_attribute(param, "noalias") && function.has_attribute(param, "readonly"),
        None => object.is_variable() && object.is_read_only(),
    }
}
