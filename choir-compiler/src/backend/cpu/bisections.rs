//! Keeps a choice by data a conditional move, where a loop's next load depends on it.
//!
//! LLVM would make it a branch, so that this load need not wait. But a search goes either way equally often, and the
//! processor then guesses wrong in half of all rounds.

use crate::analysis::{Flow, closure, is_arithmetic};
use crate::ir::{Opcode, Value};

pub(super) fn mark(function: Value) {
    for this in Flow::of(function).loops() {
        let sources = |value: Value| {
            let parts = |it: Value| if this.defines(it) && is_arithmetic(it) { it.operands() } else { Vec::new() };
            closure([value], parts)
        };
        for phi in this.header.phis().into_iter().filter(|phi| phi.ty().int_bits().is_some()) {
            let depends_on_phi = |it: &Value| it.is(Opcode::LLVMLoad) && sources(it.operand(0)).contains(&phi);
            let nexts = phi.incoming().into_iter().map(|edge| edge.0);
            for choice in nexts.filter(|&next| this.defines(next) && next.is(Opcode::LLVMSelect)) {
                if sources(choice.operand(0)).iter().any(depends_on_phi) {
                    choice.set_metadata("unpredictable", choice.empty_node());
                }
            }
        }
    }
}
