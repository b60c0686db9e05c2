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
    let in_memory = indexed_by_data(function);
    for instruction in flow.order.iter().flat_map(|block| block.instructions()) {
        if instruction.callee_name() == UNROLL {
            headers.extend(loops.iter().rfind(|it| it.defines(instruction)).map(|it| it.header));
            instruction.erase();
        } else if instruction.is(Opcode::LLVMGetElementPtr) && !in_memory.contains(&base_object(instruction)) {
            headers.extend(deciding_blocks(module, instruction).into_iter().flatten());
        }
    }
    for latch in loops.iter().filter(|it| headers.contains(&it.header)).flat_map(|it| &it.latches) {
        let back_edge = latch.terminator();
        back_edge.set_loop_properties(&[back_edge.named_node("llvm.loop.unroll.full", &[])]);
    }
    loops.iter().any(|it| headers.contains(&it.header))
}

/// The local arrays that stay in memory however far loops are unrolled, since an index comes from a buffer.
fn indexed_by_data(function: Value) -> HashSet<Value> {
    let buffers: Vec<Value> = function.params().into_iter().filter(|it| it.ty().address_space().is_some()).collect();
    let comes_from_data = |address: Value| {
        let (mut pending, mut seen) = (address.operands().split_off(1), HashSet::new());
        while let Some(value) = pending.pop() {
            if buffers.contains(&value) {
                return true;
            } else if (is_arithmetic(value) || value.is_phi() || value.is(Opcode::LLVMLoad)) && seen.insert(value) {
                pending.extend(value.operands());
            }
        }
        false
    };
    let addresses = function.instructions().into_iter().filter(|it| it.is(Opcode::LLVMGetElementPtr));
    let local = addresses.filter(|&address| base_object(address).is(Opcode::LLVMAlloca));
    local.filter(|&address| comes_from_data(address)).map(base_object).collect()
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
