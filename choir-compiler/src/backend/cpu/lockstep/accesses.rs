//! Loads and stores for a group of lanes.

use super::forms::accessed_type;
use super::nest::address;
use super::widener::Widener;
use crate::ir::{Attribute, Opcode::*, Position, Value};

/// `can_mask` says whether a masked load is one instruction.
pub(super) fn consecutive(lanes: &Widener<'_>, access: Value, is_reversed: bool, mask: Value, can_mask: bool) -> Value {
    let (b, count) = (&lanes.b, lanes.strides.lanes);
    let in_order = |vector: Value| if is_reversed { b.shuffle(vector, vector, (0..count).rev()) } else { vector };
    let start = lanes.in_lane(address(access), b.i32(if is_reversed { count - 1 } else { 0 }));
    let values = access.is(LLVMStore).then(|| in_order(lanes.vector(access.operand(0))));
    let whole = || {
        let whole = values.map_or_else(|| b.load(access.ty().vector(count), start), |values| b.store(values, start));
        whole.aligned(access.alignment().into())
    };
    let partial = || masked(lanes, access, ["load", "store"], start, in_order(mask), values);
    let result = if lanes.strides.is_full(access.block()) {
        whole()
    } else if can_mask && values.is_none() {
        partial()
    } else {
        // Some CPUs take twenty times as long over a store that has a mask.
        let [if_all, if_some, after] = [(); 3].map(|()| lanes.new_block());
        b.branch(lanes.any(b.not(mask)), if_some, if_all);
        let arms = [(if_all, &whole as &dyn Fn() -> Value), (if_some, &partial)].map(|(block, arm)| {
            b.move_to(block);
            let result = arm();
            b.jump(after);
            (result, block)
        });
        b.move_to(after);
        if values.is_some() {
            return arms[0].0;
        }
        let merged = b.phi(arms[0].0.ty());
        arms.into_iter().for_each(|(result, block)| merged.add_incoming(result, block));
        merged
    };
    if values.is_some() { result } else { in_order(result) }
}

pub(super) fn scattered(lanes: &Widener<'_>, access: Value, mask: Value) -> Value {
    let (b, align) = (&lanes.b, access.alignment().into());
    let is_full = lanes.strides.is_full(access.block());
    if access.is(LLVMStore) {
        let values = lanes.vector(access.operand(0));
        return masked(lanes, access, ["gather", "scatter"], lanes.vector(address(access)), mask, Some(values));
    }
    let addresses = lanes.addresses(address(access), (!is_full).then_some(mask));
    (0..).zip(addresses).fold(access.ty().vector(lanes.strides.lanes).poison(), |vector, (lane, address)| {
        b.insert_lane(vector, b.load(access.ty(), address).aligned(align), b.i32(lane))
    })
}

/// An `atomicrmw`.
pub(super) fn atomic(lanes: &Widener<'_>, update: Value, mask: Value) -> Value {
    let b = &lanes.b;
    let mut results = update.ty().vector(lanes.strides.lanes).zero();
    for (lane, address) in (0..).map(|lane| b.i32(lane)).zip(lanes.addresses(address(update), None)) {
        let before = b.block();
        let [own, after] = [(); 2].map(|()| lanes.new_block());
        b.branch(b.extract_lane(mask, lane), own, after);
        b.move_to(own);
        let operand = lanes.in_lane(update.operand(1), lane);
        let copy = b.copy(update);
        copy.set_operand(0, address);
        copy.set_operand(1, operand);
        let updated = b.insert_lane(results, copy, lane);
        b.jump(after);
        b.move_to(after);
        let merged = b.phi(results.ty());
        merged.add_incoming(results, before);
        merged.add_incoming(updated, own);
        results = merged;
    }
    results
}

fn masked(
    lanes: &Widener<'_>,
    access: Value,
    [load, store]: [&str; 2],
    address: Value,
    mask: Value,
    values: Option<Value>,
) -> Value {
    let ty = accessed_type(access).vector(lanes.strides.lanes);
    let (name, arguments) =
        values.map_or((load, [address, mask, ty.zero()]), |values| (store, [values, address, mask]));
    let call = lanes.b.intrinsic(&format!("llvm.masked.{name}"), &[ty, address.ty()], &arguments);
    // The alignment that the access states may hold only for the lanes that are running.
    call.add_attribute(Position::Param(values.is_some().into()), Attribute::Number("align", 1));
    call
}
