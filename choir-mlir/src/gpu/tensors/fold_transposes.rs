//! Makes a contraction read through the transpose or the broadcast that feeds it. Exporters transpose every weight.

use super::generics::{self, inputs, maps, only_moves, reuses_inputs};
use crate::ir::{Op, TypeLike, ValueLike, join};
use melior::ir::{AffineExpr, AffineMap};

pub(super) fn run(function: Op<'_>) {
    for op in generics::all_in(function).into_iter().filter(|op| reuses_inputs(*op)) {
        for operand in 0..inputs(op).len() {
            while fold(op, operand).is_some() {}
        }
    }
}

fn indices(map: AffineMap<'_>) -> Vec<AffineExpr<'_>> {
    (0..map.result_count()).flat_map(|index| map.result(index)).collect()
}

fn fold(op: Op<'_>, operand: usize) -> Option<()> {
    let producer = Op::defining(op.input(operand)).filter(|producer| only_moves(*producer))?;
    let (&[source], &[from, to]) = (&inputs(producer)[..], &maps(producer)[..]) else { return None };
    let moves_source = producer.children()[0].input(0) == producer.arguments()[0];
    if !moves_source || !source.r#type().is_tensor() || !from.is_projected_permutation() || !to.is_permutation() {
        return None;
    }
    let context = op.context();
    let mut all = maps(op);
    let kept = indices(*all.last()?);
    let (read, written, own) = (indices(from), indices(to), indices(all[operand]));
    // An axis that the source lacks must be a loop whose length the output gives.
    if !written.iter().zip(&own).all(|(axis, index)| read.contains(axis) || kept.contains(index)) {
        return None;
    }
    let through = |axis: &AffineExpr<'_>| Some(own[written.iter().position(|other| other == axis)?]);
    let composed: Vec<_> = read.iter().map(through).collect::<Option<_>>()?;
    all[operand] = AffineMap::new(&context, all[operand].dim_count(), 0, &composed);
    op.set("indexing_maps", &format!("[{}]", join(all.iter().map(|map| format!("affine_map<{map}>")))));
    op.set_operand(operand, source);
    Some(())
}
