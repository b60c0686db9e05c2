//! Tells a block's reduction how many warps take part, where all their lanes are sure to be there.
//!
//! They are if the block is of whole warps, its threads run the call together, and none can have left before it.

use super::entry::EntryPoint;
use crate::analysis::{Flow, Uniformity};
use crate::ir::Block;
use crate::symbols::is_failing;

/// The second argument of these is that count, or zero.
const REDUCTION: &str = "__choir_op_block_reduce_";

/// Where `panic_ends_block`, no thread goes on without one that has panicked.
pub(crate) fn count(EntryPoint { function, shape, .. }: EntryPoint, warp_size: u32, panic_ends_block: bool) {
    let mut reductions = function.instructions();
    reductions.retain(|call| call.callee_name().starts_with(REDUCTION));
    if reductions.is_empty() || shape.block.is_none() || !shape.most_threads().is_multiple_of(warp_size) {
        return;
    }
    let flow = Flow::of(function);
    let uniformity = Uniformity::of(function, &flow);
    let leaves_others = |exit: Block| !(panic_ends_block && is_failing(exit));
    let loses_threads = |&block: &Block| uniformity.early_exits(block).into_iter().any(leaves_others);
    let depleted = flow.after(flow.order.iter().copied().filter(loses_threads), |_| false);
    for call in reductions {
        if uniformity.runs_together(call.block()) && !depleted.contains(&call.block()) {
            call.set_operand(1, call.operand(1).ty().constant((shape.most_threads() / warp_size).into()));
        }
    }
}
