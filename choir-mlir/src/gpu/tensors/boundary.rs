//! A model's inputs, which it never writes, and its results, which become parameters.

use crate::gpu::effects::is_memref;
use crate::gpu::types;
use crate::ir::{
    Attribute, Builder, DYNAMIC, Op, Type, TypeExt, TypeLike, Value, ValueLike, dynamic_sizes, join, memref_of,
    shape_numbers,
};
use choir_abi::mlir::Element;
use choir_compiler::Result;
use melior::ir::attribute::{DictionaryAttribute, TypeAttribute};

/// IREE makes integers signless, and notes here the type that the model had.
const ORIGINAL_TYPE: &str = "iree.abi.encoding";

/// An input or a result as the file has it.
pub(crate) struct Spelling {
    pub text: String,
    pub element: Element,
}

/// The function's inputs, and then its results.
pub(super) fn read(function: Op<'_>) -> Result<Vec<Spelling>> {
    let ends = function.find("func.return");
    let (&[end], 1) = (&ends[..], function.blocks().len()) else {
        return Err(function.error("a function on tensors must have one block", "write its branches with `scf`"));
    };
    let mut spellings = Vec::new();
    for (kind, values, notes) in [("input", function.arguments(), "arg_attrs"), ("result", end.operands(), "res_attrs")]
    {
        let notes = function.array(notes);
        for (index, value) in values.into_iter().enumerate() {
            let own = value.r#type();
            let Some(spelling) = spell(own) else {
                let name = function.symbol().unwrap_or_default();
                let help = "use numbers and ranked tensors of them; an integer has 1, 8, 16, 32 or 64 bits";
                return Err(function.error(format!("{kind} {index} of `{name}` cannot have the type `{own}`"), help));
            };
            let original =
                notes.get(index).and_then(|notes| original_type(*notes)).filter(|it| it.shape() == own.shape());
            let original = original.and_then(spell).filter(|it| it.element.size() == spelling.element.size());
            spellings.push(original.unwrap_or(spelling));
        }
    }
    Ok(spellings)
}

fn spell(ty: Type<'_>) -> Option<Spelling> {
    let (element, _) = types::parts(if ty.is_ranked_tensor() { ty.element() } else { ty })?;
    Some(Spelling { text: ty.to_string(), element })
}

fn original_type(notes: Attribute<'_>) -> Option<Type<'_>> {
    let noted = DictionaryAttribute::try_from(notes).ok()?.element_by_name(ORIGINAL_TYPE)?;
    Some(TypeAttribute::try_from(noted).ok()?.value())
}

/// Bufferization would otherwise use the callers' inputs as scratch space.
pub(super) fn protect_inputs(function: Op<'_>) {
    let note = |input: Value<'_>| if input.r#type().is_tensor() { "{bufferization.writable = false}" } else { "{}" };
    function.set("arg_attrs", &format!("[{}]", join(function.arguments().into_iter().map(note))));
    function.unset("res_attrs");
    // torch-mlir leaves this out where it has expanded its own operations to loops. Each has a buffer to itself.
    for op in function.find("bufferization.to_tensor") {
        if Op::defining(op.input(0)).is_some_and(|source| source.is("memref.alloc")) {
            op.set("restrict", "unit");
        }
    }
}

/// Gives each result a parameter. Upstream's `buffer-results-to-out-params` copies a result whose size is dynamic or
/// which is reshaped, and forgets its sizes.
pub(super) fn pass_results(function: Op<'_>) {
    let end = *function.children().last().expect("a function ends in a return");
    let code = Builder::before(end);
    for index in 0..end.operands().len() {
        let result = end.input(index);
        let ty = result.r#type();
        let param = function.add_argument(memref_of(ty.element(), &shape_numbers(ty), None));
        code.op("choir.result_sizes", &code.shape(result)).add();
        if !is_memref(result) {
            code.write(result, param, &[]);
        } else if let Some(allocation) = whole_allocation(result) {
            allocation.replace(&[view_like(allocation, param)]);
        } else {
            code.op("memref.copy", &[result, param]).add();
        }
    }
    end.set_operands(&[]);
    function.unset("arg_attrs");
    function.set_signature(&[]);
}

/// The allocation that has the elements of `memref` and no others, in their order.
fn whole_allocation(memref: Value<'_>) -> Option<Op<'_>> {
    let op = Op::defining(memref)?;
    match op.name() {
        "memref.alloc" => (memref.r#type() == dense_like(memref)).then_some(op),
        "memref.cast" | "memref.collapse_shape" | "memref.expand_shape" => whole_allocation(op.input(0)),
        _ => None,
    }
}

pub(super) fn dense_like(memref: Value<'_>) -> Type<'_> {
    memref_of(memref.r#type().element(), &shape_numbers(memref.r#type()), None)
}

/// The memory of `param`, with the type and the sizes of `allocation`.
fn view_like<'c>(allocation: Op<'c>, param: Value<'c>) -> Value<'c> {
    let (code, ty) = (Builder::before(allocation), allocation.output().r#type());
    let fixed = shape_numbers(ty);
    let mut given = allocation.operands().into_iter();
    let size = |size: &i64| if *size == DYNAMIC { given.next() } else { Some(code.int("index", *size)) };
    let sizes: Vec<_> = fixed.iter().flat_map(size).collect();
    let (mut fixed_strides, mut strides) = (Vec::new(), Vec::new());
    for inner in 1..=fixed.len() {
        if fixed[inner..].contains(&DYNAMIC) {
            fixed_strides.push(DYNAMIC);
            strides.push(code.count_of(&sizes[inner..]));
        } else {
            fixed_strides.push(fixed[inner..].iter().copied().fold(1, i64::saturating_mul));
        }
    }
    let view = code.op("memref.reinterpret_cast", &[]).segments(&[&[param], &[], &dynamic_sizes(ty, &sizes), &strides]);
    view.i64s("static_offsets", &[0]).i64s("static_sizes", &fixed).i64s("static_strides", &fixed_strides).value(ty)
}
