//! What the passes over a block's loops tell one another, and LLVM.

use crate::analysis::Loop;
use crate::ir::{Opcode, Value};

/// LLVM neither unrolls nor vectorises a loop with this property.
const FALLBACK: &str = "llvm.loop.disable_nonforced";
const IN_LANES: &str = "choir.loop.in_lanes";
const ALIKE: &str = "choir.alike";

/// The load mostly gives neighbouring threads the same integer.
pub(super) fn set_alike(load: Value) {
    load.set_metadata(ALIKE, load.named_node(ALIKE, &[]));
}

pub(super) fn is_alike(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad) && instruction.metadata(ALIKE).is_some()
}

/// The loop takes the few rounds that a faster one leaves, so it is not worth any more code.
pub(super) fn set_fallback(back_edge: Value) {
    back_edge.set_loop_properties(&[back_edge.named_node(FALLBACK, &[])]);
}

/// The loop goes over groups of threads, and all inside it is vector code.
pub(super) fn set_in_lanes(back_edge: Value) {
    back_edge.set_loop_properties(&[back_edge.named_node(IN_LANES, &[])]);
}

/// Whether `this` is, holds or lies in a loop with one of these marks.
pub(super) fn is_finished(loops: &[Loop], this: &Loop) -> bool {
    let is_marked = |it: &Loop| {
        it.latches
            .iter()
            .any(|latch| [FALLBACK, IN_LANES].iter().any(|name| latch.terminator().has_loop_property(name)))
    };
    loops.iter().any(|it| (it.contains(this.header) || this.contains(it.header)) && is_marked(it))
}
