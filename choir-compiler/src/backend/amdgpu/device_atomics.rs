//! Lets the fast entry use the atomic instructions that work only in the device's own, coarse-grained memory.
//!
//! Before gfx942 and gfx12, a float atomic does nothing in fine-grained memory, and PCIe carries no integer atomic but
//! add, swap and compare-and-swap. Pinned memory is both fine-grained and remote, and a peer's or another library's may
//! be either. So LLVM makes a compare-and-swap loop, unless it is told otherwise. The host takes an entry that has
//! been told so only if the buffers that it updates are choir's own device memory.

use crate::analysis::{base_object, closure};
use crate::ir::{Module, Opcode, Update, Value};
use crate::optimise::Lowering;
use crate::optimise::entry::EntryPoint;
use choir_abi::{Gfx, Target};

/// The last lets gfx90a's `f32` addition flush subnormal numbers, as NVIDIA's does.
const PROMISES: [&str; 3] = ["amdgpu.no.fine.grained.memory", "amdgpu.no.remote.memory", "amdgpu.ignore.denormal.mode"];

pub(super) fn promise(_: &Module<'_>, Lowering { entries, emitted, .. }: &mut Lowering) {
    let (Target::Amdgpu(gfx), Some(fast), Some(&entry)) = (emitted.target, &mut emitted.fast, entries.last()) else {
        return;
    };
    for atomic in entry.function.instructions() {
        if gains(gfx, atomic) && is_in_a_buffer(atomic.operand(0), entry) {
            PROMISES.iter().for_each(|name| atomic.set_metadata(name, atomic.empty_node()));
            fast.needs_device_memory = true;
        }
    }
}

/// Whether the chip has an instruction for this, which LLVM would not otherwise use at the device's scope.
fn gains(gfx: Gfx, instruction: Value) -> bool {
    use Update::*;
    let Some(update) = instruction.update() else { return false };
    let is_single = instruction.ty().float_bits() == Some(32);
    let (adds_floats, compares_floats) = match gfx {
        Gfx::Gfx942 | Gfx::Gfx950 | Gfx::Gfx12 => return false,
        Gfx::Gfx90a => (true, !is_single),
        Gfx::Gfx10_3 => (false, true),
        Gfx::Gfx11 => (is_single, is_single),
    };
    match update {
        LLVMAtomicRMWBinOpFAdd => adds_floats,
        LLVMAtomicRMWBinOpFMin | LLVMAtomicRMWBinOpFMax => compares_floats,
        LLVMAtomicRMWBinOpMin | LLVMAtomicRMWBinOpMax | LLVMAtomicRMWBinOpUMin | LLVMAtomicRMWBinOpUMax => true,
        LLVMAtomicRMWBinOpAnd | LLVMAtomicRMWBinOpOr | LLVMAtomicRMWBinOpXor | LLVMAtomicRMWBinOpSub => true,
        _ => false,
    }
}

/// The host knows nothing of an address that came from memory, and a panic's record is pinned.
fn is_in_a_buffer(address: Value, entry: EntryPoint) -> bool {
    let is_choice = |value: Value| value.is_phi() || value.is(Opcode::LLVMSelect);
    let choices = |value: Value| {
        let operands = if is_choice(value) { value.operands() } else { Vec::new() };
        operands.into_iter().filter(|it| it.ty().address_space().is_some()).map(base_object)
    };
    let is_buffer = |object: Value| object != entry.fault && entry.function.params().contains(&object);
    closure([base_object(address)], choices).into_iter().all(|object| is_choice(object) || is_buffer(object))
}
