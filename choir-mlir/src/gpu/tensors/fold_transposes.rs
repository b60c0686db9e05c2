//! Makes a contraction read through the transpose or the broadcast that feeds it. Exporters transpose every weight.

use super::generics::{self, inputs, maps, only_moves, reuses_inputs};
use crate::ir::{Op, TypeLike, ValueLike, join};
use melior::ir::AffineExpr;

pub(super) fn run(function: Op<'_>) {
    for op in generics::all_in(function).into_iter().filter(|op| reuses_inputs(*op)) {
        for operand in 0..inputs(op).len() {
            while fold(op, operand).is_some() {}
        }
    }
}

fn fold(op: Op<'_>, operand: usize) -> Option<()> {
    let producer = Op::defining(op.input(operand)).filter(|producer| only_moves(*producer))?;
    let [source] = inputs(producer).try_into().ok()?;
    let [read, written] = maps(producer).try_into().ok()?;
    let moves_source = producer.children()[0].input(0) == producer.arguments()[0];
    let writes_all = written.len() == producer.array("iterator_types").len() && are_distinct_loops(&written);
    if !moves_source || !source.r#type().is_tensor() || !are_distinct_loops(&read) || !writes_all {
        return None;
    }
    let mut all = maps(op);
    let (own, kept) = (&all[operand], all.last()?);
    // An axis that the source lacks must be a loop whose length the output gives.
    if !written.iter().zip(own).all(|(axis, index)| read.contains(axis) || kept.contains(index)) {
        return None;
    }
    let through = |axis: &AffineExpr<'_>| Some(own[written.iter().position(|other| other == axis)?]);
    all[operand] = read.iter().map(through).collect::<Option<_>>()?;
    let loops = join((0..op.array("iterator_types").len()).map(|dim| format!("d{dim}")));
    let spell = |indices: &Vec<AffineExpr<'_>>| format!("affine_map<({loops}) -> ({})>", join(indices));
    op.set("indexing_maps", &format!("[{}]", join(all.iter().map(spell))));
    op.set_operand(operand, source);
    Some(())
}

fn are_distinct_loops(indices: &[AffineExpr<'_>]) -> bool {
    indices.iter().enumerate().all(|(position, index)| index.is_dim() && !indices[..position].contains(index))
}
