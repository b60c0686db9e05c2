//! Makes loads of bytes and halfwords from a slice before the tests of data that guard them, as in
//! `n == 3 || n == 2 && cells[i] == 1`. No CPU before AVX-512 can mask them.
//!
//! It needs the address to lie in the slice in every round of the stretch, and the slice to be read-only.

use super::motion::Motion;
use super::start::Start;
use crate::analysis::{Flow, Loop, check_condition};
use crate::backend::cpu::buffers::{Buffer, Buffers};
use crate::ir::{Block, Builder, Module, Opcode::*, Predicate::*, Value};

pub(super) struct EarlyLoad {
    pub load: Value,
    /// The block at whose end it can be made.
    pub place: Block,
    slice: Buffer,
    /// The indices that lead from the slice's start to the address, each with the bytes of its step.
    terms: Vec<(Value, i64)>,
    size: i64,
}

pub(super) fn is_narrow_load(instruction: Value) -> bool {
    instruction.is(LLVMLoad) && matches!(instruction.ty().int_bits(), Some(8 | 16))
}

pub(super) fn find(
    module: &Module<'_>,
    flow: &Flow,
    this: &Loop,
    motion: &Motion<'_>,
    buffers: &Buffers,
) -> Vec<EarlyLoad> {
    let of = |load: Value| {
        let slice = buffers.slice_at(load.operand(0))?;
        let (mut address, mut terms, mut stride) = (load.operand(0), Vec::new(), 0i64);
        while address != slice.start {
            let is_step = address.is(LLVMGetElementPtr) && address.operands().len() == 2;
            let index = is_step.then(|| address.operand(1)).filter(|index| index.ty().int_bits() == Some(64))?;
            let step = module.size_of(address.stepped_type()) as i64;
            stride = stride.checked_add(motion.stride(index)?.checked_mul(step)?)?;
            terms.push((index, step));
            address = address.operand(0);
        }
        let size = module.size_of(load.ty()) as i64;
        let place = earliest_place(flow, this, motion, load.block()).filter(|_| stride == size)?;
        Some(EarlyLoad { load, place, slice, terms, size })
    };
    this.instructions().filter(|&it| is_narrow_load(it) && it.is_plain_access()).filter_map(of).collect()
}

/// The first test of data on the way to `block` since the last guard that stands still.
fn earliest_place(flow: &Flow, this: &Loop, motion: &Motion<'_>, block: Block) -> Option<Block> {
    let still_guards = |it: Block| motion.still_guards(flow, it).len();
    let above =
        flow.dominators(block).skip(1).take_while(|&it| this.contains(it) && still_guards(it) == still_guards(block));
    let tests_data = |it: &Block| {
        let end = it.terminator();
        it.successors().len() > 1
            && check_condition(end).is_none()
            && !motion.is_still(end.as_branch().map_or(end.operand(0), |it| it.0))
    };
    let is_unconditional = this.latches.iter().all(|&latch| flow.dominators(latch).any(|it| it == block));
    above.filter(tests_data).last().filter(|_| !is_unconditional)
}

impl EarlyLoad {
    /// Its offset in the slice at the stretch's start. The stretch ends before that leaves the slice.
    pub fn first_offset(&self, b: &Builder, start: &mut Start<'_>) -> Value {
        let offset =
            self.terms.iter().fold(b.i64(0), |sum, &(index, step)| b.add(sum, b.mul(start.first(index), b.i64(step))));
        let bytes = b.mul(self.slice.length, b.i64(self.slice.element_size as i64));
        let elements = b.udiv(b.intrinsic("llvm.usub.sat", &[bytes.ty()], &[bytes, offset]), b.i64(self.size));
        start.needs.push((self.place, b.compare(LLVMIntNE, elements, b.i64(0))));
        start.rooms.push(b.sub(elements, b.i64(1)));
        offset
    }

    /// Loads it in `round`.
    pub fn make(&self, b: &Builder, first_offset: Value, round: Value) -> Value {
        let offset = b.add(first_offset, b.mul(round, b.i64(self.size)));
        let loaded = b.load(self.load.ty(), b.element(b.int_type(8), self.slice.start, offset)).aligned(1);
        // The optimiser would move the load back down to its use, but not past this. The vectoriser ignores it.
        b.intrinsic("llvm.sideeffect", &[], &[]);
        loaded
    }
}
