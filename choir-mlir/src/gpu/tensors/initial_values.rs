//! Gives each operation an initial tensor of its own. Bufferization would copy one that several share.

use super::generics::only_moves;
use crate::ir::{Builder, Op, TypeExt, TypeLike, Value, ValueLike, uses};
use melior::ir::attribute::DenseElementsAttribute;

pub(super) fn run(function: Op<'_>) {
    function.find("arith.constant").into_iter().for_each(splat_to_fill);
    for op in function.walk() {
        let first_output = match op.name() {
            "tensor.insert_slice" => 1,
            _ if op.dialect() == "linalg" => op.segments().first().map_or(op.operands().len().min(1), Vec::len),
            _ => continue,
        };
        (first_output..op.operands().len()).for_each(|operand| own_operand(op, operand));
    }
}

/// A splat would take its whole size among the weights.
fn splat_to_fill(constant: Op<'_>) {
    let ty = constant.output().r#type();
    let dense = constant.attribute("value").and_then(|value| DenseElementsAttribute::try_from(value).ok());
    let Some(splat) = dense.filter(|dense| dense.is_splat() && dense.len() > 1 && ty.is_tensor()) else { return };
    let name = if ty.element().is_complex() { "complex.constant" } else { "arith.constant" };
    for (user, index) in uses(constant.output()) {
        let outermost = user.ancestors().find(|op| op.parent() == constant.parent()).unwrap_or(constant);
        let place = if user.dialect() == "linalg" && user.inside("scf.forall").is_none() { user } else { outermost };
        let code = Builder::before(place);
        let value = code.op(name, &[]).set("value", splat.splat_value()).value(ty.element());
        user.set_operand(index, code.filled(ty, value));
    }
    constant.erase();
}

/// Makes the operand anew just before `op`, if that takes no more than a fill or a broadcast.
fn own_operand(op: Op<'_>, operand: usize) {
    let is_cheap = |it: &Op<'_>| it.is("tensor.empty") || it.is("linalg.fill") || only_moves(*it);
    let value: Value<'_> = op.input(operand);
    let Some(source) = Op::defining(value).filter(|it| is_cheap(it) && it.block() == op.block()) else { return };
    let copy = source.clone_before(op);
    op.set_operand(operand, copy.output());
    if uses(value).is_empty() {
        source.erase();
    }
    if copy.dialect() == "linalg" {
        own_operand(copy, copy.operands().len() - 1);
    }
}
