//! Makes one offset of two that follow each other. Their sum can then be narrow, where each would take a wide addition.

use crate::analysis::{Flow, Loop};
use crate::ir::{Block, Builder, Opcode, Value};

pub(super) fn join(flow: &Flow, loops: &[Loop]) {
    let loop_of = |block: Block| loops.iter().rposition(|it| it.contains(block));
    for outer in flow.order.iter().flat_map(|block| block.instructions()) {
        let Some((inner, second)) = varying_step(outer) else { continue };
        let Some((start, first)) = varying_step(inner) else { continue };
        // The prover must still see how far the end of a slice lies from its start.
        let is_an_end = outer.users().into_iter().any(|user| user.is_phi() || user.is(Opcode::LLVMICmp));
        // An address that a loop does not change is better kept.
        let is_alike = inner.stepped_type() == outer.stepped_type() && first.ty() == second.ty();
        if is_alike && !is_an_end && loop_of(inner.block()) == loop_of(outer.block()) {
            let builder = Builder::before(outer);
            outer.replace(builder.element(inner.stepped_type(), start, builder.add(first, second)));
            if inner.users().is_empty() {
                inner.erase();
            }
        }
    }
}

/// The start and the index of an address that stays within its object, if the index is no constant.
fn varying_step(address: Value) -> Option<(Value, Value)> {
    let is_step = address.is_instruction() && address.is(Opcode::LLVMGetElementPtr) && address.is_in_bounds();
    match is_step.then(|| address.operands())?[..] {
        [start, index] if !index.is_constant() && index.ty().int_bits() == Some(64) => Some((start, index)),
        _ => None,
    }
}
