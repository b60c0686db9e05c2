//! Hands a model's loops of constant length to its plan, so that each trip's operations are launches of their own.
//!
//! Other loops and branches will run in one thread, which cannot allocate. So their buffers move out.

use super::carried::CONTROL;
use super::outside::Outside;
use crate::gpu::effects::{is_memref, roots};
use crate::ir::{Builder, Op, Value, ValueLike, replace_uses};
use choir_compiler::Result;

/// A plan lists every launch, so this bounds its size.
const MOST_OPERATIONS: i64 = 8192;

pub(super) fn run(function: Op<'_>) -> Result<()> {
    for op in function.children().into_iter().filter(|op| operations(*op) <= MOST_OPERATIONS) {
        hand_over(op);
    }
    function.find("memref.alloc").into_iter().for_each(hoist);
    function.run_passes("canonicalize")
}

/// The trips of an `scf.for` that a plan can repeat.
fn trips(op: Op<'_>) -> Option<i64> {
    let has_parallel_work = || op.walk().iter().any(|inner| inner.dialect() == "linalg");
    if !op.is("scf.for") || !op.results().is_empty() || op.has("unsignedCmp") || !has_parallel_work() {
        return None;
    }
    let constant = |operand| Op::defining(op.input(operand)).filter(|it| it.is("arith.constant"))?.integer("value");
    let (span, step) = (constant(1)?.checked_sub(constant(0)?)?, constant(2)?);
    (span > 0 && step > 0).then(|| (span - 1) / step + 1)
}

/// About how many launches it would come to.
fn operations(op: Op<'_>) -> i64 {
    match trips(op) {
        Some(trips) => trips.saturating_mul(op.children().into_iter().map(operations).fold(1, i64::saturating_add)),
        None => (op.is("memref.copy") || !op.blocks().is_empty()).into(),
    }
}

fn hand_over(op: Op<'_>) {
    let Some(trips) = trips(op) else { return };
    op.children().into_iter().for_each(hand_over);
    let code = Builder::before(op);
    let trip = code.op("choir.repeat", &outer_allocations(op)).i64("trips", trips).value("index");
    let counter = op.arguments()[0];
    let trip = code.cast("arith.index_cast", trip, counter.r#type());
    replace_uses(counter, code.arith("addi", code.arith("muli", trip, op.input(2)), op.input(0)));
    op.children().into_iter().filter(|inner| !inner.is("scf.yield")).for_each(|inner| inner.move_before(op));
    code.op("choir.end_repeat", &[]).add();
    op.erase();
}

fn is_within<'c>(inner: Op<'c>, outer: Op<'c>) -> bool {
    inner.ancestors().any(|ancestor| ancestor == outer)
}

fn outer_allocations<'c>(op: Op<'c>) -> Vec<Value<'c>> {
    let mut found = Vec::new();
    for buffer in op.walk().into_iter().flat_map(Op::operands).filter(|value| is_memref(*value)).flat_map(roots) {
        let is_outer = Op::defining(buffer).is_some_and(|source| source.is("memref.alloc") && !is_within(source, op));
        if is_outer && !found.contains(&buffer) {
            found.push(buffer);
        }
    }
    found
}

/// No buffer outlives the trip that allocates it, so all trips can use one.
fn hoist(allocation: Op<'_>) {
    while let Some(outer) = allocation.parent().filter(|outer| CONTROL.contains(&outer.name()))
        && let Some(sizes) = Outside::of(outer).all(allocation.operands())
    {
        allocation.set_operands(&sizes);
        allocation.move_before(outer);
    }
}
