//! Adds the [`choir_abi::CpuEntry`], which runs a block's function for a range of the grid, and takes its name.

use super::joined_blocks;
use super::thread_loops::{self, TurnRef};
use crate::ir::{Attribute, Builder, Linkage, Module, Position, Predicate, Value};
use crate::optimise::entry;
use crate::{Unit, names};
use choir_abi::{CpuDims, CpuTurn, SlotKind, Slots};
use std::mem::offset_of;

pub(super) fn add(module: &Module<'_>, unit: &Unit, block: Value) {
    let symbol = block.name();
    block.set_name(&names::after(&symbol, "block"));
    let pointer = module.pointer(0);
    let [int, long] = [32, 64].map(|bits| module.int(bits));
    let scratch_param = Position::Param(block.params().len() - 1);
    block.set_linkage(Linkage::LLVMInternalLinkage);
    block.remove_attributes(&["alwaysinline"]);
    block.add_flags(Position::Function, &["noinline"]);
    block.add_flags(scratch_param, &["noalias", "nonnull"]);
    block.add_attribute(scratch_param, Attribute::Number("align", 128));

    let function = module.add_function(&symbol, module.void().function(&[pointer, pointer, long, long, pointer]));
    function.add_flags(Position::Function, &["nounwind"]);
    let [arguments, dims, first, end, scratch] = function.params()[..] else { return };
    let [start, test, run, done] = [(); 4].map(|()| function.append_block());
    let b = Builder::at_end(start);
    let unpack = |slot: &choir_abi::Slot| {
        let address = b.offset(arguments, slot.offset as u64);
        if slot.kind == SlotKind::Address {
            b.load(pointer, address).aligned(1)
        } else if entry::is_scalar(slot) {
            b.load(module.int(slot.size as u32 * 8), address).aligned(1)
        } else {
            let aligned = b.alloca(module.bytes(slot.size as u64)).aligned(slot.align as u64);
            b.copy_bytes(aligned, address, b.i64(slot.size as i64), 1);
            aligned
        }
    };
    let slots: Vec<Value> = Slots::of(&unit.params).slots.iter().map(unpack).collect();
    let [.., fault] = slots[..] else { return };
    let [grid, size] = [offset_of!(CpuDims, grid), offset_of!(CpuDims, block)]
        .map(|field| [0, 4, 8].map(|axis| b.load(int, b.offset(dims, (field + axis) as u64))));
    let [width, height] = [0, 1].map(|axis| b.widen(grid[axis]));
    let rows = b.udiv(first, width);
    let layers = b.udiv(rows, height);
    let starts = [b.sub(first, b.mul(rows, width)), b.sub(rows, b.mul(layers, height)), layers]
        .map(|it| b.resize(it, int, false));
    let most_blocks = joined_blocks::most_blocks(&b, block, size);
    b.jump(test);

    b.move_to(test);
    let (count, [x, y, z]) = (b.phi(long), [(); 3].map(|()| b.phi(int)));
    let is_sound = b.compare(Predicate::LLVMIntEQ, b.load(int, fault).volatile(), b.i32(0));
    b.branch(b.and(b.compare(Predicate::LLVMIntULT, count, end), is_sound), run, done);

    b.move_to(run);
    let turn = thread_loops::can_pause(block).then(|| TurnRef::pass(&b, dims, scratch));
    let least = |x: Value, y: Value| b.intrinsic("llvm.umin", &[x.ty()], &[x, y]);
    let blocks = most_blocks.map_or(b.i32(1), |most| {
        let in_row = least(most, b.sub(grid[0], x));
        b.resize(least(b.widen(in_row), b.sub(end, count)), int, false)
    });
    b.call(block, &[&slots[..], &[x, y, z], &size, &grid, &[blocks, scratch]].concat());
    if let Some(turn) = turn {
        let onwards = function.append_block();
        turn.set(offset_of!(CpuTurn, block), count);
        b.branch(turn.is_raised(offset_of!(CpuTurn, has_paused)), done, onwards);
        b.move_to(onwards);
    }
    let mut carry = blocks;
    for ((index, initial), limit) in [x, y, z].into_iter().zip(starts).zip(grid) {
        let next = b.add(index, b.resize(carry, int, false));
        carry = b.compare(Predicate::LLVMIntEQ, next, limit);
        index.add_incoming(initial, start);
        index.add_incoming(b.select(carry, b.i32(0), next), b.block());
    }
    count.add_incoming(first, start);
    count.add_incoming(b.add(count, b.widen(blocks)), b.block());
    b.jump(test);

    b.move_to(done);
    b.ret(None);
}
