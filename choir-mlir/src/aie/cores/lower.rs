//! Lowers the cores' module to the `llvm` dialect, with upstream's passes.

use crate::gpu::passes::widen_accesses;
use crate::gpu::types;
use crate::ir::{Op, TypeExt, TypeLike, Value, ValueLike, retype};
use choir_compiler::Result;
use std::collections::HashSet;

pub fn run(module: Op<'_>) -> Result<()> {
    let ops = module.walk();
    if let Some(heap) = ops.iter().find(|op| op.is("memref.alloc")) {
        return Err(heap.fault_with("needs a heap, which a core lacks", "use an `aie.buffer` or a `memref.alloca`"));
    }
    // Some of MLIR's conversions would take `index`'s width from an outer module's layout, and others would not.
    module.ancestors().for_each(|outer| outer.unset("dlti.dl_spec"));
    // Designs mark memrefs with their level in the array, and a core has one address space.
    retype(module, &|ty| ty.is_mem_ref().then(|| ty.in_space(None)));
    widen_accesses::run(module)?;
    module.children_named("func.func").into_iter().for_each(keep_frame);
    let dialects: HashSet<_> = ops.iter().map(|op| op.dialect()).collect();
    let has_functions = module.children().iter().any(|op| op.has("sym_visibility") && !op.blocks().is_empty());
    let has_brain_floats = ops.iter().flat_map(|op| op.results()).any(|value| value.r#type().holds(|ty| ty.is_bf16()));
    // Loading a pass's dialects costs more than running it, so each runs only where it has work.
    let passes = [
        (dialects.contains("linalg"), "convert-linalg-to-loops"),
        (dialects.contains("vector"), "convert-vector-to-scf{full-unroll=true}"),
        (true, "memref-expand,expand-strided-metadata,lower-affine,convert-scf-to-cf"),
        // A function that takes a view cannot be given a bare pointer.
        (has_functions, "inline,symbol-dce"),
        (dialects.contains("vector"), "convert-vector-to-llvm"),
        (has_brain_floats, "math-extend-to-supported-types{target-type=f32}"),
        (has_brain_floats, "arith-emulate-unsupported-floats{source-types=bf16 target-type=f32}"),
        (true, "arith-expand{include-bf16=true}"),
        (dialects.contains("math"), "convert-math-to-llvm,convert-math-to-libm"),
        // Kernels in C take a pointer for each memref.
        (true, "convert-func-to-llvm{use-bare-ptr-memref-call-conv=true},convert-to-llvm,reconcile-unrealized-casts"),
    ];
    let wanted: Vec<&str> = passes.iter().filter(|(needed, _)| *needed).map(|(_, pass)| *pass).collect();
    module.run_passes(&wanted.join(","))?;
    let left = module.walk().into_iter().skip(1).filter(|op| op.dialect() != "llvm");
    let help =
        "a core can use arith, math, memref, vector, scf, cf, affine, linalg and func, on memrefs of fixed shape";
    left.min_by_key(|op| op.dialect() == "builtin")
        .map_or(Ok(()), |op| Err(op.fault_with("cannot run on a core", help)))
}

/// MLIR's inliner would leave each call's `memref.alloca`s in the caller's frame for good, where they add up.
fn keep_frame(function: Op<'_>) {
    let is_bare = |value: Value<'_>| match types::parts(value.r#type()) {
        Some((_, Some(layout))) => layout.strides.is_none() && layout.sizes.iter().all(Option::is_some),
        _ => !value.r#type().is_shaped() || value.r#type().is_vector(),
    };
    let results = function.find("func.return").into_iter().flat_map(Op::operands);
    if !function.find("memref.alloca").is_empty() && function.arguments().into_iter().chain(results).all(is_bare) {
        function.set("no_inline", "unit");
    }
}
