//! Rewrites `tensor.reshape` as a collapse and an expansion. Its sizes would otherwise be in the device's memory.

use crate::ir::{
    Builder, DYNAMIC, Op, Type, TypeExt, TypeLike, Value, ValueLike, dynamic_sizes, join, rewrite, shape_numbers,
};
use choir_compiler::Result;

pub(super) fn run<'c>(function: Op<'c>) -> Result<()> {
    rewrite(function, &["tensor.reshape"], |code, op, operands| {
        let (source, wanted) = (operands[0], op.output().r#type());
        if !source.r#type().is_ranked_tensor() || !wanted.is_ranked_tensor() {
            return Err(op.error("choir cannot reshape a tensor of unknown rank", "export the model with fixed ranks"));
        }
        let size = |dim: usize| {
            let size = code.op("tensor.extract", &[operands[1], code.int("index", dim as i64)]);
            code.cast("arith.index_cast", size.value(operands[1].r#type().element()), "index")
        };
        let sizes: Vec<_> = (0..wanted.shape().len()).map(size).collect();
        let flat = code.cast("tensor.cast", flatten(code, source), flat_type(code, wanted));
        Ok(Some(vec![match sizes.len() {
            0 => collapse(code, flat, "[]", wanted),
            1 => flat,
            _ => expand(code, flat, &one_group(wanted), wanted, &dynamic_sizes(wanted, &sizes)),
        }]))
    })
}

fn flatten<'c>(code: &Builder<'c>, tensor: Value<'c>) -> Value<'c> {
    let flat = flat_type(code, tensor.r#type());
    match tensor.r#type().shape().len() {
        0 => expand(code, tensor, "[]", flat, &[]),
        1 => tensor,
        _ => collapse(code, tensor, &one_group(tensor.r#type()), flat),
    }
}

fn flat_type<'c>(code: &Builder<'c>, tensor: Type<'c>) -> Type<'c> {
    let sizes = shape_numbers(tensor);
    let count =
        if sizes.contains(&DYNAMIC) { "?".into() } else { sizes.into_iter().fold(1, i64::saturating_mul).to_string() };
    code.ty(&format!("tensor<{count}x{}>", tensor.element()))
}

fn one_group(tensor: Type<'_>) -> String {
    format!("[[{}]]", join(0..tensor.shape().len()))
}

fn collapse<'c>(code: &Builder<'c>, tensor: Value<'c>, groups: &str, to: Type<'c>) -> Value<'c> {
    code.op("tensor.collapse_shape", &[tensor]).set("reassociation", groups).value(to)
}

fn expand<'c>(code: &Builder<'c>, tensor: Value<'c>, groups: &str, to: Type<'c>, dynamic: &[Value<'c>]) -> Value<'c> {
    let expansion = code.op("tensor.expand_shape", &[tensor]).operands(dynamic).set("reassociation", groups);
    expansion.i64s("static_output_shape", &shape_numbers(to)).value(to)
}
