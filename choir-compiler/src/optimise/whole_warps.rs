//! Removes the vote in front of a matrix operation, where all 32 lanes are sure to be there.
//!
//! They are if the block's threads run the vote together, and none can have left since the warp was last whole: at the
//! start of a block of whole warps, or past another vote.

use super::entry::EntryPoint;
use crate::analysis::{Flow, Uniformity};
use crate::ir::{Block, Opcode, Predicate, Value};
use crate::symbols::{WHOLE_WARP, is_failing};

/// A call that tells whether a warp is whole.
#[derive(Clone, Copy)]
pub(crate) struct Vote {
    pub is_one: fn(Value) -> bool,
    /// Its result if the warp is whole.
    pub whole: i64,
    /// What kernels compare the result with: that, or the only other.
    pub compared: i64,
}

/// Where `panic_ends_block`, no lane goes on without one that has panicked.
pub(crate) fn answer(entry: EntryPoint, warp_size: u32, panic_ends_block: bool) {
    let vote = Vote { is_one: |call| call.callee_name() == WHOLE_WARP, whole: 1, compared: 0 };
    answer_votes(entry, vote, warp_size, panic_ends_block);
}

/// Gives whether it answered any.
pub(crate) fn answer_votes(entry: EntryPoint, kind: Vote, warp_size: u32, panic_ends_block: bool) -> bool {
    let EntryPoint { function, shape, .. } = entry;
    let mut votes = function.instructions();
    votes.retain(|&call| (kind.is_one)(call));
    if votes.is_empty() {
        return false;
    }
    let flow = Flow::of(function);
    let uniformity = Uniformity::of(function, &flow);
    let leaves_others = |exit: Block| !(panic_ends_block && is_failing(exit));
    let loses_lanes = |&block: &Block| uniformity.early_exits(block).into_iter().any(leaves_others);
    let starts_short = shape.block.is_none() || !shape.most_threads().is_multiple_of(warp_size);
    let short_start = starts_short.then(|| function.entry_block());

    let losing = flow.order.iter().copied().filter(loses_lanes).chain(short_start);
    let mut depleted = flow.after(losing, |block| passes_only_whole_warps(block, kind));
    depleted.extend(short_start);
    votes.retain(|vote| uniformity.runs_together(vote.block()) && !depleted.contains(&vote.block()));
    votes.iter().for_each(|vote| vote.replace(vote.ty().constant(kind.whole)));
    !votes.is_empty()
}

/// Whether the block ends by voting, and panics if a lane is missing.
fn passes_only_whole_warps(block: Block, kind: Vote) -> bool {
    let Some((test, then, otherwise)) = block.terminator().as_branch() else { return false };
    let is_own_vote = |value: Value| (kind.is_one)(value) && value.block() == block;
    if !test.is(Opcode::LLVMICmp) || !is_own_vote(test.operand(0)) || test.operand(1).as_int() != Some(kind.compared) {
        return false;
    }
    let (if_equal, if_unequal) = match test.predicate() {
        Predicate::LLVMIntEQ => (then, otherwise),
        Predicate::LLVMIntNE => (otherwise, then),
        _ => return false,
    };
    is_failing(if kind.compared == kind.whole { if_unequal } else { if_equal })
}
