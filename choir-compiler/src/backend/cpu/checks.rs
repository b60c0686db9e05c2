//! When the CPU takes bounds checks out of loops.
//!
//! A test in front of a thread's own loop differs from thread to thread, and so stands in the way of vectors. Most
//! loops therefore wait until the block is a loop over its threads, and the passes that make vectors have had their turn.

use super::loop_marks;
use crate::analysis::{CHECK, Flow, Loop, unrolled_size, weight};
use crate::ir::{Block, Module};
use crate::optimise::{Lowering, unroll, version_loops};
use std::collections::HashSet;

/// The weight that unrolling may add to a loop that waits. It is enough for a window of 5 by 5.
const MOST_GROWTH: u64 = 40 * CHECK;

/// Takes them out of the loops in which unrolling is about to multiply them.
pub(super) fn hoist_before_unrolling(module: &Module<'_>, state: &mut Lowering) {
    for function in state.functions(module) {
        let loops = Flow::of(function).loops();
        let unrolled: HashSet<Block> = loops.iter().filter(|it| unroll::is_marked(it)).map(|it| it.header).collect();
        let grows = |this: &&Loop| {
            let limit = this.instructions().map(weight).sum::<u64>() + MOST_GROWTH;
            unrolled.iter().any(|&header| this.contains(header))
                && unrolled_size(module, &loops, this, &unrolled, limit) > limit
        };
        let growing: HashSet<Block> = loops.iter().filter(grows).flat_map(|it| it.blocks.iter().copied()).collect();
        if !growing.is_empty() {
            let originals: HashSet<Block> = function.blocks().into_iter().collect();
            let is_wanted = |_: &[Loop], it: &Loop| growing.contains(&it.header) || !originals.contains(&it.header);
            version_loops::run_on(function, state.unit.proved_checks, &is_wanted);
        }
    }
}

/// Takes them out of the loops that no other pass has finished with. A thread's own loop gets its own test: one for all
/// threads would fail for the sake of those that have nothing to do.
pub(super) fn hoist(module: &Module<'_>, state: &mut Lowering) {
    let is_wanted = |loops: &[Loop], it: &Loop| {
        !loop_marks::is_finished(loops, it) && !loop_marks::spans_threads_with_loops(loops, it)
    };
    for function in state.functions(module) {
        version_loops::run_on(function, state.unit.proved_checks, &is_wanted);
    }
}
