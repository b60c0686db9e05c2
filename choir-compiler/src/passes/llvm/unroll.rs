//! Asks for the full unrolling of loops that index a small local array, so that it can live in registers, and of
//! loops that call `gpu::unroll()`.

use crate::analysis::{Flow, base_object, is_arithmetic};
use crate::ir::{Block, Module, Opcode, Value};
use crate::symbols::UNROLL;
use std::collections::HashSet;

/// A GPU thread has no more registers than this.
const MOST_BYTES: u64 = 1024;

/// Unrolls the loops that are marked, and no others.
pub(crate) const MARKED: &str =
    "loop-unroll<O2;full-unroll-max=0;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound>";

/// Gives whether it marked any loop.
pub(crate) fn mark(module: &Module<'_>, function: Value) -> bool {
    let flow = Flow::of(function);
    let loops = flow.loops();
    let mut headers = HashSet::new();
    for instruction in flow.order.iter().flat_map(|block| block.instructions()) {
        if instruction.callee_name() == UNROLL {
            headers.extend(loops.iter().rfind(|it| it.defines(instruction)).map(|it| it.header));
            instruction.erase();
        } else if instruction.is(Opcode::LLVMGetElementPtr) {
            headers.extend(deciding_blocks(module, instruction).into_iter().flatten());
        }
    }
    for latch in loops.iter().filter(|it| headers.contains(&it.header)).flat_map(|it| &it.latches) {
        let back_edge = latch.terminator();
        back_edge.set_loop_properties(&[back_edge.named_node("llvm.loop.unroll.full", &[])]);
    }
    loops.iter().any(|it| headers.contains(&it.header))
}

/// The blocks of the phis that an address in a small local array depends on, if it depends on nothing else.
fn deciding_blocks(module: &Module<'_>, address: Value) -> Option<Vec<Block>> {
    let base = base_object(address);
    if !base.is(Opcode::LLVMAlloca) && !base.is_phi() {
        return None;
    }
    let (mut pending, mut seen, mut blocks, mut is_local) = (vec![address], HashSet::new(), Vec::new(), false);
    while let Some(value) = pending.pop() {
        if value.is_constant() || !seen.insert(value) {
            continue;
        } else if value.is(Opcode::LLVMAlloca) && module.size_of(value.allocated_type()) <= MOST_BYTES {
            is_local = true;
        } else if value.is_phi() || is_arithmetic(value) {
            blocks.extend(value.is_phi().then(|| value.block()));
            pending.extend(value.operands());
        } else {
            return None;
        }
    }
    is_local.then_some(blocks)
}
