//! Which operations may write a memref. Whatever is not known to only read it counts as writing.

use crate::ir::{Op, Symbols, Type, TypeExt, TypeLike, Value, ValueLike, id, uses};
use std::collections::HashSet;

const LOADS: [&str; 7] = [
    "affine.load",
    "affine.vector_load",
    "memref.load",
    "vector.gather",
    "vector.load",
    "vector.maskedload",
    "vector.transfer_read",
];
const OTHER_READERS: [&str; 9] = [
    "affine.prefetch",
    "amdgpu.raw_buffer_load",
    "gpu.subgroup_mma_load_matrix",
    "memref.dealloc",
    "memref.dim",
    "memref.prefetch",
    "memref.rank",
    "nvgpu.ldmatrix",
    "vector.expandload",
];
/// Operations whose results are other views of an operand.
const VIEWS: [&str; 13] = [
    "amdgpu.fat_raw_buffer_cast",
    "arith.select",
    "memref.assume_alignment",
    "memref.cast",
    "memref.collapse_shape",
    "memref.expand_shape",
    "memref.extract_strided_metadata",
    "memref.memory_space_cast",
    "memref.reinterpret_cast",
    "memref.subview",
    "memref.transpose",
    "memref.view",
    "vector.type_cast",
];

pub(crate) fn is_memref(value: Value<'_>) -> bool {
    value.r#type().is_mem_ref() || value.r#type().is_unranked_mem_ref()
}

/// Whether it is a memref in workgroup memory.
pub(crate) fn is_workgroup(memref: Type<'_>) -> bool {
    memref.space_number() == Some(choir_compiler::SHARED.into()) || memref.gpu_space() == Some("workgroup")
}

pub(crate) fn is_load(op: Op<'_>) -> bool {
    LOADS.contains(&op.name())
}

pub(crate) fn is_view(op: Op<'_>) -> bool {
    VIEWS.contains(&op.name())
}

/// Whether it only computes its results, so that it may be repeated anywhere.
pub(crate) fn is_pure(op: Op<'_>) -> bool {
    let on_values = || !op.operands().into_iter().any(is_memref) && !op.results().is_empty();
    let pure = match op.dialect() {
        "arith" | "complex" | "index" | "math" | "ub" => true,
        "affine" | "vector" => on_values(),
        "llvm" => op.name().starts_with("llvm.mlir.") && on_values(),
        _ => matches!(op.name(), "memref.dim" | "memref.rank" | "memref.get_global"),
    };
    is_view(op) || (pure && op.blocks().is_empty())
}

/// The memrefs that `value` is a view of, or itself.
pub(crate) fn roots(value: Value<'_>) -> Vec<Value<'_>> {
    let (mut roots, mut pending, mut seen) = (Vec::new(), vec![value], HashSet::new());
    while let Some(value) = pending.pop() {
        match Op::defining(value).filter(|op| is_view(*op)) {
            Some(view) => pending.extend(view.operands().into_iter().filter(|v| is_memref(*v) && seen.insert(id(*v)))),
            None => roots.push(value),
        }
    }
    roots
}

/// The users of `memref` and of its views that may write it, themselves or in what they call.
pub(crate) fn writers<'c>(symbols: &Symbols<'c>, memref: Value<'c>) -> Vec<Op<'c>> {
    let mut found = Vec::new();
    // Each alias, and the call through which it was reached.
    let (mut pending, mut seen) = (vec![(memref, None::<Op<'c>>)], HashSet::new());
    while let Some((value, call)) = pending.pop() {
        for (user, index) in uses(value) {
            let mut follow = |alias: Value<'c>, call: Option<Op<'c>>| {
                if seen.insert((id(alias), call.map(Op::id))) {
                    pending.push((alias, call));
                }
            };
            if is_view(user) {
                user.results().into_iter().filter(|result| is_memref(*result)).for_each(|view| follow(view, call));
            } else if let Some(param) = callee_param(symbols, user, index) {
                follow(param, call.or(Some(user)));
            } else if !only_reads(user, index) {
                found.push(call.unwrap_or(user));
            }
        }
    }
    found
}

pub(crate) fn only_reads(op: Op<'_>, operand: usize) -> bool {
    match op.name() {
        "memref.copy" => operand == 0,
        "nvgpu.device_async_copy" => operand != 0,
        name if op.dialect() == "linalg" || name == "choir.spread" => {
            op.segments().first().is_some_and(|inputs| operand < inputs.len())
        }
        name => is_load(op) || OTHER_READERS.contains(&name),
    }
}

fn callee_param<'c>(symbols: &Symbols<'c>, call: Op<'c>, operand: usize) -> Option<Value<'c>> {
    let (callee, first) = match call.name() {
        "func.call" => (symbols.target(call, "callee")?, 0),
        "gpu.launch_func" => {
            let before = call.segments().into_iter().take(super::launch::KERNEL_OPERANDS);
            (symbols.target(call, "kernel")?, before.map(|segment| segment.len()).sum())
        }
        _ => return None,
    };
    callee.arguments().get(operand.checked_sub(first)?).copied()
}
