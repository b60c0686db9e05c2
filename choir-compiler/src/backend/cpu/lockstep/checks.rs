//! The checks at which a whole group stops if one lane fails. They leave the mask as it is.

use super::nest::{Check, failure_path};
use super::widener::Widener;
use crate::backend::cpu::pieces;
use crate::ir::{Block, Opcode::*, Predicate::*, Value};
use std::collections::HashMap;

/// Goes on only if the check that ends `block` passes in all lanes of `mask`.
pub(super) fn pass(lanes: &Widener<'_>, block: Block, check: Check, mask: Value) {
    let b = &lanes.b;
    let failing_lanes = || {
        let condition = lanes.vector(check.condition);
        // An idle lane's test may be poison, which `and` would pass on.
        b.select(mask, if check.passing { b.not(condition) } else { condition }, mask.ty().zero())
    };
    let quick = quick_test(lanes, check.condition, check.passing).or_else(|| narrow_test(lanes, check, mask));
    if lanes.strides.can_give_up(block.terminator()) {
        return lanes.expect(quick.unwrap_or_else(|| b.not(lanes.any(failing_lanes()))), lanes.giving_up);
    }
    let [doubtful, failed] = [(); 2].map(|()| lanes.new_block());
    let onwards = if let Some(quick) = quick {
        lanes.expect(quick, doubtful);
        b.block()
    } else {
        b.jump(doubtful);
        lanes.new_block()
    };
    b.move_to(doubtful);
    let failing = if lanes.strides.is_uniform(check.condition) {
        b.jump(failed);
        mask
    } else {
        let failing = failing_lanes();
        b.branch(lanes.any(failing), failed, onwards);
        failing
    };
    b.move_to(failed);
    fail(lanes, block, check.failing, lanes.first_of(failing));
    b.move_to(onwards);
}

/// A test that implies that `condition` holds in all lanes of `mask`.
pub(super) fn holds_in_all(lanes: &Widener<'_>, condition: Value, mask: Value) -> Value {
    let b = &lanes.b;
    let is_denial = condition.is(LLVMXor) && condition.operand(1).as_int() == Some(-1);
    let quick = quick_test(lanes, if is_denial { condition.operand(0) } else { condition }, !is_denial);
    quick
        .unwrap_or_else(|| b.not(lanes.any(b.select(mask, b.not(b.freeze(lanes.vector(condition))), mask.ty().zero()))))
}

/// A test on scalars that implies that all lanes pass.
fn quick_test(lanes: &Widener<'_>, condition: Value, passing: bool) -> Option<Value> {
    let (b, strides) = (&lanes.b, lanes.strides);
    let as_wanted = |value: Value| if passing { value } else { b.not(value) };
    if strides.is_uniform(condition) {
        return Some(as_wanted(lanes.get(condition)));
    }
    let (piece, _) = strides.of_piece(condition).filter(|_| condition.is(LLVMICmp))?;
    let stride = strides.of_value(piece.moving())?;
    // The first lane may be idle, and its test then poison.
    Some(b.freeze(
        if let Some((index, length)) = upper_bound(lanes, condition, passing).filter(|_| stride.factor > 0) {
            let [index, length] = [index, length].map(|value| b.widen(lanes.get(value)));
            lanes.with_span(stride, |span| {
                b.compare(LLVMIntULT, index, b.intrinsic("llvm.usub.sat", &[length.ty()], &[length, span]))
            })
        } else {
            let extent = piece.extent(b, |operand| lanes.get(operand));
            b.and(as_wanted(extent.first), lanes.reaches(stride, extent.reach))
        },
    ))
}

/// For an index that was widened from 32 bits, a test on those bits that implies that the lanes of `mask` pass.
fn narrow_test(lanes: &Widener<'_>, check: Check, mask: Value) -> Option<Value> {
    let (b, (index, length)) = (&lanes.b, upper_bound(lanes, check.condition, check.passing)?);
    let narrow = Some(index)
        .filter(|it| it.is(LLVMZExt) && it.operand(0).ty().int_bits() == Some(32) && it.ty().int_bits() == Some(64))?
        .operand(0);
    let most = b.intrinsic("llvm.umin", &[length.ty()], &[lanes.get(length), b.i64(u32::MAX.into())]);
    let most = b.splat(b.resize(most, narrow.ty(), false), lanes.strides.lanes);
    Some(b.not(lanes.any(b.select(mask, b.compare(LLVMIntUGE, lanes.vector(narrow), most), mask.ty().zero()))))
}

/// The index and the length, if the check is that the one lies below the other, which all lanes share.
fn upper_bound(lanes: &Widener<'_>, condition: Value, passing: bool) -> Option<(Value, Value)> {
    let (index, length) = pieces::as_upper_bound(condition, passing)?;
    (lanes.strides.is_uniform(length) && index.ty().int_bits()? <= 64).then_some((index, length))
}

/// Does what one lane's thread does from `from` to its panic, and returns.
fn fail(lanes: &Widener<'_>, mut from: Block, failing: Block, lane: Value) {
    let mut own: HashMap<Value, Value> = HashMap::new();
    for block in failure_path(failing) {
        let of =
            |own: &HashMap<Value, Value>, it: Value| own.get(&it).copied().unwrap_or_else(|| lanes.in_lane(it, lane));
        let phis = block.phis().into_iter().filter_map(|phi| Some((phi, of(&own, phi.coming_from(from)?))));
        own.extend(phis.collect::<Vec<_>>());
        for instruction in block.instructions().into_iter().filter(|it| !it.is_phi() && !it.is(LLVMBr)) {
            let operands: Vec<Value> = instruction.operands().into_iter().map(|it| of(&own, it)).collect();
            let copy = lanes.b.copy(instruction);
            operands.into_iter().enumerate().for_each(|(at, operand)| copy.set_operand(at, operand));
            own.insert(instruction, copy);
        }
        from = block;
    }
}
