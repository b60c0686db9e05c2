//! Readies a function's `linalg.generic` ops for a grid: parallel loops go outermost, and shapes are checked.

use crate::ir::{Attribute, Builder, Op, TypeExt, Value, ValueLike, join, map_results};
use melior::ir::{AffineExpr, AffineMap};
use std::collections::BTreeMap;

/// The loops of an index beyond these reach their ends together with earlier ones, which bounds the checks.
const MOST_LOOPS_APART: usize = 4;

/// One dimension of one operand.
#[derive(Clone, Copy)]
struct Dimension<'c> {
    operand: usize,
    dim: usize,
    index: AffineExpr<'c>,
    size: Value<'c>,
    is_static: bool,
}

pub(crate) fn run(function: Op<'_>) {
    for op in function.children().into_iter().filter(|op| op.is("linalg.generic")) {
        let maps: Vec<_> = op.array("indexing_maps").into_iter().map(map_results).collect();
        check_shapes(op, &maps);
        move_reductions_inwards(op, &maps);
    }
}

/// A map to `indices` that takes only these `loops` of `op`, in this order.
fn map_from<'c>(op: Op<'c>, loops: &[usize], indices: &[AffineExpr<'c>]) -> Attribute<'c> {
    let context = &op.context();
    let renamed = |old| AffineExpr::dim(context, loops.iter().position(|dim| *dim == old).unwrap_or_default());
    let renaming: Vec<_> = (0..op.array("iterator_types").len()).map(renamed).collect();
    let renaming = AffineMap::new(context, loops.len(), 0, &renaming);
    let indices: Vec<_> = indices.iter().map(|index| index.compose(renaming)).collect();
    let map = AffineMap::new(context, loops.len(), 0, &indices);
    // SAFETY: the map is alive, and the attribute belongs to the operation's context.
    unsafe { Attribute::from_raw(mlir_sys::mlirAffineMapAttrGet(map.to_raw())) }
}

/// The verifier compares static sizes. Dynamic ones that disagree would make the loops run out of bounds.
fn check_shapes<'c>(op: Op<'c>, maps: &[Vec<AffineExpr<'c>>]) {
    let (code, mut loops, mut computed) = (Builder::before(op), BTreeMap::new(), Vec::new());
    for (operand, (memref, map)) in op.operands().into_iter().zip(maps).enumerate() {
        for (dim, (&index, known)) in map.iter().zip(memref.r#type().sizes()).enumerate() {
            let size = code.size(memref, code.int("index", dim as i64));
            let own = Dimension { operand, dim, index, size, is_static: known.is_some() };
            if !index.is_dim() {
                computed.push(own);
                continue;
            }
            let first = *loops.entry(index.dim_position()).or_insert(own);
            if first.size != size && !(first.is_static && own.is_static) {
                let other = format!("dimension {} of operand {}", first.dim, first.operand);
                let message = format!("dimension {dim} of operand {operand} must have the size of {other}");
                code.assert(code.compare("eq", size, first.size), &message);
            }
        }
    }
    if !computed.is_empty() {
        check_reach(op, &loops, &computed);
    }
}

/// Checks each computed index, such as a convolution's `d0 + d2`, at the corners of its loops.
fn check_reach<'c>(op: Op<'c>, loops: &BTreeMap<usize, Dimension<'c>>, computed: &[Dimension<'c>]) {
    let code = Builder::before(op);
    let [zero, one] = [0, 1].map(|number| code.int("index", number));
    let (mut is_empty, mut lasts) = (code.int("i1", 0), BTreeMap::new());
    for (&position, first) in loops {
        lasts.insert(position, code.arith("subi", first.size, one));
        is_empty = code.arith("ori", is_empty, code.compare("eq", first.size, zero));
    }
    for &Dimension { operand, dim, index, size, .. } in computed {
        let used: Vec<usize> = lasts.keys().copied().filter(|position| index.is_function_of_dim(*position)).collect();
        let message = format!("dimension {dim} of operand {operand} is too small for the index `{index}`");
        let told_apart = used.len().clamp(1, MOST_LOOPS_APART);
        for corner in 0..1 << told_apart {
            let end = |(bit, position)| if corner >> (bit % told_apart) & 1 == 0 { zero } else { lasts[position] };
            let ends: Vec<_> = used.iter().enumerate().map(end).collect();
            let reached = code.op("affine.apply", &ends).set("map", map_from(op, &used, &[index])).value("index");
            code.assert(code.arith("ori", code.compare("ult", reached, size), is_empty), &message);
        }
    }
}

fn move_reductions_inwards<'c>(op: Op<'c>, maps: &[Vec<AffineExpr<'c>>]) {
    let (kinds, parallel) = (op.array("iterator_types"), op.parse_attribute("#linalg.iterator_type<parallel>"));
    let mut order: Vec<usize> = (0..kinds.len()).collect();
    order.sort_by_key(|dim| kinds[*dim] != parallel);
    if order.is_sorted() {
        return;
    }
    op.set("indexing_maps", &format!("[{}]", join(maps.iter().map(|indices| map_from(op, &order, indices)))));
    op.set("iterator_types", &format!("[{}]", join(order.iter().map(|dim| kinds[*dim]))));
    for index in op.find("linalg.index") {
        let moved = order.iter().position(|dim| Some(*dim as i64) == index.integer("dim"));
        index.set("dim", &format!("{} : i64", moved.unwrap_or_default()));
    }
}
