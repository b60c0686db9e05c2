//! Gives each buffer that a loop or a branch carries one allocation outside it. A device has no heap.

use super::boundary::dense_like;
use super::outside::Outside;
use crate::gpu::effects::{is_memref, roots};
use crate::ir::{Builder, Op, TypeExt, Value, ValueLike, arguments, dynamic_sizes, last_in, replace_uses};
use choir_compiler::Result;

pub(super) const CONTROL: [&str; 4] = ["scf.for", "scf.if", "scf.index_switch", "scf.while"];
const SIZES_CHANGE: &str = "a tensor must have the same sizes in each trip of a loop, and from each side of a branch; \
                            pad it to its largest";

/// Operands of one operation, from this one on, that set the carried values.
#[derive(Clone, Copy)]
struct Edge<'c> {
    op: Op<'c>,
    first: usize,
}

/// A tensor is a value, so a copy serves as well. That is not so for a memref that the file itself carries.
pub(super) fn refuse_memrefs(function: Op<'_>) -> Result<()> {
    let carries = |op: &Op<'_>| CONTROL.contains(&op.name()) && op.values().any(is_memref);
    let refuse = |op: Op<'_>| Err(op.error("in a function on tensors, this cannot carry a memref", "carry a tensor"));
    function.walk().into_iter().find(carries).map_or(Ok(()), refuse)
}

pub(super) fn run(function: Op<'_>) -> Result<()> {
    for op in function.descendants().into_iter().filter(|op| CONTROL.contains(&op.name())) {
        let blocks = op.blocks();
        let end = |block: usize, first| Edge { op: last_in(blocks[block]), first };
        match op.name() {
            "scf.for" => settle(op, &[Edge { op, first: 3 }, end(0, 0)], &[&op.results(), &op.arguments()[1..]])?,
            "scf.while" => {
                settle(op, &[Edge { op, first: 0 }, end(1, 0)], &[&op.arguments()])?;
                settle(op, &[end(0, 1)], &[&op.results(), &arguments(blocks[1])])?;
            }
            _ => settle(op, &Vec::from_iter((0..blocks.len()).map(|block| end(block, 0))), &[&op.results()])?,
        }
    }
    function.run_passes("canonicalize")
}

/// Makes each of `edges` copy to new buffers, which take the place of each list of `receivers`.
fn settle<'c>(op: Op<'c>, edges: &[Edge<'c>], receivers: &[&[Value<'c>]]) -> Result<()> {
    let code = Builder::before(op);
    let mut homes = Vec::new();
    for (position, &carried) in receivers[0].iter().enumerate().filter(|(_, value)| is_memref(**value)) {
        let sources = edges.iter().map(|edge| edge.op.input(edge.first + position));
        let Some(sizes) = sources.into_iter().find_map(|source| sizes_outside(&code, op, source)) else {
            let help = "give its tensors static shapes, or sizes that are computed before it";
            return Err(op.error(format!("the sizes of what this `{}` gives are not known before it", op.name()), help));
        };
        let ty = dense_like(carried);
        let home =
            code.cast("memref.cast", code.allocate("memref.alloc", ty, &dynamic_sizes(ty, &sizes)), carried.r#type());
        receivers.iter().for_each(|list| replace_uses(list[position], home));
        homes.push((position, home));
    }
    edges.iter().for_each(|edge| copy_along(*edge, &homes));
    Ok(())
}

/// The sizes of `memref`, if they can be had before `op`.
fn sizes_outside<'c>(code: &Builder<'c>, op: Op<'c>, memref: Value<'c>) -> Option<Vec<Value<'c>>> {
    let mut outside = Outside::of(op);
    if outside.has(memref) || !memref.r#type().sizes().contains(&None) {
        return Some(code.shape(memref));
    }
    let source = Op::defining(memref)?;
    match source.name() {
        "memref.cast" => sizes_outside(code, op, source.input(0)),
        "memref.alloc" => {
            let mut given = outside.all(source.operands())?.into_iter();
            let size = |fixed: Option<i64>| fixed.map(|size| code.int("index", size)).or_else(|| given.next());
            memref.r#type().sizes().into_iter().map(size).collect()
        }
        _ => None,
    }
}

/// All the copies happen as if at once, so one home is saved before another takes its contents.
fn copy_along<'c>(edge: Edge<'c>, homes: &[(usize, Value<'c>)]) {
    let code = Builder::before(edge.op);
    let copy = |from, to| code.op("memref.copy", &[from, to]).add();
    let buffers: Vec<_> = homes.iter().flat_map(|(_, home)| roots(*home)).collect();
    let mut moves = Vec::new();
    for &(position, home) in homes {
        let mut source = edge.op.input(edge.first + position);
        edge.op.set_operand(edge.first + position, home);
        if source == home {
            continue;
        }
        for (given, kept) in code.shape(source).into_iter().zip(code.shape(home)) {
            code.assert(code.compare("eq", given, kept), SIZES_CHANGE);
        }
        if roots(source).iter().any(|root| buffers.contains(root)) {
            let ty = dense_like(source);
            let saved = code.allocate("memref.alloc", ty, &dynamic_sizes(ty, &code.shape(home)));
            copy(std::mem::replace(&mut source, saved), saved);
        }
        moves.push((source, home));
    }
    for (source, home) in moves {
        copy(source, home);
    }
}
