//! Ranks, launches, segments and herds, which share one form.

use super::build::{Number, retire};
use crate::ir::{Builder, Op, Value, ValueLike, replace_uses};
use choir_compiler::Result;

/// On a DMA, a put or a get in a kernel: how many threads come to it as one. Without it, each thread is on its own.
pub(super) const TEAM: &str = "air.team";
/// The value of [`TEAM`] for a whole block.
pub(super) const BLOCK: i64 = 0;

/// Whether it is a launch, a segment or a herd.
pub(super) fn is_level(op: Op<'_>) -> bool {
    matches!(op.name(), "air.launch" | "air.segment" | "air.herd")
}

pub(super) fn is_transfer(op: Op<'_>) -> bool {
    matches!(op.name(), "air.dma_memcpy_nd" | "air.channel.put" | "air.channel.get")
}

pub(super) fn is_in_kernel(op: Op<'_>) -> bool {
    let mut outer = op.ancestors().skip(1).take_while(|outer| !outer.is("air.rank"));
    outer.any(|outer| is_level(outer) || matches!(outer.name(), "gpu.launch" | "gpu.module"))
}

pub(super) fn sizes(level: Op<'_>) -> Vec<Value<'_>> {
    level.segments().into_iter().nth_back(1).unwrap_or_default()
}

/// What the region's arguments after the ids stand for.
pub(super) fn bound(level: Op<'_>) -> Vec<Value<'_>> {
    [sizes(level), level.segments().pop().unwrap_or_default()].concat()
}

/// The operation whose block has `value` as an argument, and which argument that is.
pub(super) fn owner(value: Value<'_>) -> Option<(Op<'_>, usize)> {
    // SAFETY: it is asked only of a live block argument.
    let number = || unsafe { mlir_sys::mlirBlockArgumentGetArgNumber(value.to_raw()) } as usize;
    value.is_block_argument().then(|| (Op::owning(value), number()))
}

/// Moves the level's body before `place`, with these ids, and erases the level.
pub(super) fn inline<'c>(level: Op<'c>, place: Op<'c>, ids: &[Value<'c>]) -> Result<()> {
    // The level is the scope in which its values are valid affine symbols.
    if level.walk().iter().any(|op| op.dialect() == "affine") {
        level.run_passes("lower-affine")?;
    }
    let values = ids.iter().copied().chain(bound(level));
    level.arguments().into_iter().zip(values).for_each(|(inner, outer)| replace_uses(inner, outer));
    let mut body = level.children();
    body.pop();
    body.into_iter().for_each(|op| op.move_before(place));
    retire(level);
    Ok(())
}

/// Runs the body once for each point of the level's space, with the first id innermost.
pub(super) fn into_loops<'c>(level: Op<'c>) -> Result<()> {
    let code = Builder::before(level);
    let sizes: Vec<Number<'c>> = sizes(level).into_iter().rev().map(|size| code.number(size)).collect();
    code.nest(&sizes, &[], &|ids| {
        inline(level, code.place(), &Vec::from_iter(ids.iter().rev().map(|&id| code.index(id))))
    })
}

/// In a `gpu.launch`: the thread's number in its block, and the block's size.
pub(super) fn thread<'c>(code: &Builder<'c>, launch: Op<'c>) -> (Number<'c>, Number<'c>) {
    let (operands, mut number, mut count) = (launch.segments(), Number::Fixed(0), Number::Fixed(1));
    for (axis, size) in ["x", "y", "z"].into_iter().zip(&operands[crate::gpu::launch::BLOCK..]) {
        let size = code.number(size[0]);
        if size.fixed() != Some(1) {
            let id = Number::Named(code.along("gpu.thread_id", axis));
            (number, count) = (code.add(number, code.mul(id, count)), code.mul(count, size));
        }
    }
    (number, count)
}
