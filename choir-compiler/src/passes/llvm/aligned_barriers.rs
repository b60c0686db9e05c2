//! Uses the cheaper forms of synchronisation where all of a block's threads provably arrive together.

use super::indices::Shape;
use crate::analysis::{Flow, Uniformity};
use crate::ir::{Builder, Module, Value};
use crate::symbols;

pub(crate) fn substitute(module: &Module<'_>, function: Value, shape: Shape, warp_size: u32) {
    let flow = Flow::of(function);
    let uniformity = Uniformity::of(function, &flow);
    let together = |call: &Value| call.block().function() == function && uniformity.runs_together(call.block());
    for barrier in module.calls("__choir_op_barrier").into_iter().filter(together) {
        let aligned = Builder::before(barrier).call_named("__choir_op_barrier_aligned", module.void(), &[]);
        symbols::describe(aligned.called());
        barrier.erase();
    }
    // A lane that panicked may be missing all the same, but then the launch's results are unspecified.
    if shape.block.is_some() && shape.most_threads().is_multiple_of(warp_size) && !uniformity.some_leave_early() {
        for question in module.calls("__choir_op_whole_warp").into_iter().filter(together) {
            question.replace(question.ty().constant(1));
        }
    }
}
