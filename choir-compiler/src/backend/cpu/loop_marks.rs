//! What the passes over a block's loops tell one another, and LLVM.

use crate::analysis::Loop;
use crate::ir::{Opcode, Value};

/// LLVM neither unrolls nor vectorises a loop with this property.
const FALLBACK: &str = "llvm.loop.disable_nonforced";
const IN_LANES: &str = "choir.loop.in_lanes";
pub(super) const OVER_THREADS: &str = "choir.loop.threads";
const GATE: &str = "choir.gate";
const KEPT: &str = "choir.kept";

/// The load tells whether a thread runs a region, which its neighbours then mostly do too.
pub(super) fn set_gate(load: Value) {
    load.set_metadata(GATE, load.named_node(GATE, &[]));
}

pub(super) fn is_gate(instruction: Value) -> bool {
    instruction.is(Opcode::LLVMLoad) && instruction.metadata(GATE).is_some()
}

/// The load gives back what a thread has kept over a stop.
pub(super) fn set_kept(load: Value) {
    load.set_metadata(KEPT, load.named_node(KEPT, &[]));
}

/// Whether it is a gate or a kept index, either of which may well be the same for neighbouring threads.
pub(super) fn may_be_alike(instruction: Value) -> bool {
    let is_kept = instruction.is(Opcode::LLVMLoad) && instruction.metadata(KEPT).is_some();
    is_gate(instruction) || is_kept && instruction.ty().int_bits() == Some(64)
}

/// The loop takes the few rounds that a faster one leaves, so it is not worth any more code.
pub(super) fn set_fallback(back_edge: Value) {
    back_edge.set_loop_properties(&[back_edge.named_node(FALLBACK, &[])]);
}

/// The loop goes over groups of threads, and all inside it is vector code.
pub(super) fn set_in_lanes(back_edge: Value) {
    back_edge.set_loop_properties(&[back_edge.named_node(IN_LANES, &[])]);
}

/// Whether `this` is or holds a loop over threads that have loops of their own.
pub(super) fn spans_threads_with_loops(loops: &[Loop], this: &Loop) -> bool {
    let is_over_threads =
        |it: &&Loop| it.latches.iter().any(|latch| latch.terminator().has_loop_property(OVER_THREADS));
    let mut inside = loops.iter().filter(|it| this.contains(it.header)).filter(is_over_threads);
    inside.any(|threads| loops.iter().any(|it| threads.encloses(it)))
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
