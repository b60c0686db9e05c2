//! Reads a `linalg.generic` on tensors.

use crate::ir::{Op, TypeLike, Value, ValueLike, map_results};
use melior::ir::AffineExpr;

pub(super) fn all_in(function: Op<'_>) -> Vec<Op<'_>> {
    function.find("linalg.generic").into_iter().filter(|op| !op.results().is_empty()).collect()
}

pub(super) fn inputs(op: Op<'_>) -> Vec<Value<'_>> {
    op.segments().swap_remove(0)
}

/// The indices of each input, and then of each output.
pub(super) fn maps(op: Op<'_>) -> Vec<Vec<AffineExpr<'_>>> {
    op.array("indexing_maps").into_iter().map(map_results).collect()
}

pub(super) fn reduces(op: Op<'_>) -> bool {
    op.array("iterator_types").contains(&op.parse_attribute("#linalg.iterator_type<reduction>"))
}

/// Whether it computes nothing: a fill, a copy, a transpose or a broadcast.
pub(super) fn only_moves(op: Op<'_>) -> bool {
    let reads_no_output = |end: Op<'_>| !op.arguments()[inputs(op).len()..].contains(&end.input(0));
    op.is("linalg.generic")
        && op.results().len() == 1
        && !reduces(op)
        && matches!(op.children()[..], [end] if reads_no_output(end))
}

/// Whether it is a contraction, a convolution or a pooling: a reduction that walks its inputs in different ways.
pub(super) fn reuses_inputs(op: Op<'_>) -> bool {
    let tensors = inputs(op).into_iter().zip(maps(op)).filter(|(input, _)| input.r#type().is_tensor());
    let maps: Vec<_> = tensors.map(|(_, map)| map).collect();
    reduces(op) && maps.iter().any(|map| *map != maps[0])
}
