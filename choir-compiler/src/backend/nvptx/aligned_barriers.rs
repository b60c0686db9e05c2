//! Uses NVIDIA's `bar.sync` in place of `barrier.sync`, where the PTX manual allows it: all of the block's threads must
//! have taken each branch on the way there alike. That rules out a barrier that any thread may skip, by a panic too.

use crate::analysis::{Flow, Uniformity};
use crate::ir::{Builder, Value};
use crate::symbols::GRID_BARRIER;

const BARRIER: &str = "llvm.nvvm.barrier.cta.sync.all";
const ALIGNED: &str = "llvm.nvvm.barrier.cta.sync.aligned.all";

/// It runs last, when the fewest checks are left, and nothing can move a barrier under a new condition.
pub(crate) fn substitute(function: Value) {
    let mut barriers = function.instructions();
    barriers.retain(|call| call.callee_name() == BARRIER);
    if barriers.is_empty() {
        return;
    }
    let flow = Flow::of(function);
    let uniformity = Uniformity::of(function, &flow);
    // The grid's barrier holds two of the block's. If only some threads reach those, any other may stand in for them.
    if function
        .instructions()
        .iter()
        .any(|it| it.callee_name() == GRID_BARRIER && !uniformity.runs_together(it.block()))
    {
        return;
    }
    let losing = flow.order.iter().copied().filter(|&block| !uniformity.early_exits(block).is_empty());
    let depleted = flow.after(losing, |_| false);
    for barrier in barriers {
        if uniformity.runs_together(barrier.block()) && !depleted.contains(&barrier.block()) {
            Builder::before(barrier).intrinsic(ALIGNED, &[], &barrier.arguments());
            barrier.erase();
        }
    }
}
