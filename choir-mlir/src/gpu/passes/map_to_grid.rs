//! Turns a function of linalg ops and parallel loops into a sequence of `gpu.launch`es.
//!
//! [`linalg`] takes nearly all linalg ops. The rest become parallel loops.
//! Each outermost parallel loop is flattened, then tiled and mapped by upstream's passes. Left to themselves they
//! keep the innermost dimension of a deep loop sequential, and a tall one overflows the grid's y. Whatever else
//! touches memory runs between those launches, in one thread.

use super::{copy_in_loops, index_to_arith, prepare_linalg, sink_into_launches};
use crate::gpu::steps::is_known_to_host;
use crate::gpu::{MODEL, launch, linalg};
use crate::ir::{Builder, New, Op, Symbols, Value, ValueLike, replace_uses, uses};
use choir_compiler::{Error, Result};

const TO_LOOPS: &str =
    "convert-linalg-to-parallel-loops,scf-forall-to-parallel,lower-affine,arith-expand,canonicalize,cse";
const TO_LAUNCH: &str = "scf-parallel-loop-tiling{parallel-loop-tile-sizes=256 no-min-max-bounds=true},\
                         gpu-map-parallel-loops,convert-parallel-loops-to-gpu,lower-affine";

const MARKER: &str = "builtin.unrealized_conversion_cast";

/// Whether users can launch this function by its name. A `@main` that takes nothing is a program.
pub(crate) fn is_entry(function: Op<'_>) -> bool {
    let public = function.string("sym_visibility").is_none_or(|visibility| visibility == "public");
    function.is("func.func")
        && public
        && (function.symbol().is_some_and(|name| name != "main") || !function.arguments().is_empty())
        && (function.has(MODEL) || function.walk().into_iter().any(|op| is_parallel(op) || is_launch(op)))
}

/// Maps each entry of `module`. It gives warnings about loops that stay sequential.
pub(crate) fn run<'c>(module: Op<'c>) -> Result<Vec<Error>> {
    let callers = module.children().into_iter().filter(|op| op.is("func.func"));
    if callers.filter(|op| op.symbol().as_deref() != Some("main")).any(|op| !op.find("func.call").is_empty()) {
        module.run_passes("inline")?;
    }
    let (symbols, mut warnings) = (Symbols::new(module), Vec::new());
    // What a kernel calls runs in one of its threads, and so is no entry.
    let called = module.find("gpu.launch").into_iter().flat_map(|launch| symbols.reachable(launch));
    called.filter(|op| is_entry(*op)).for_each(|function| function.set_string("sym_visibility", "private"));
    for function in module.children().into_iter().filter(|op| is_entry(*op) && is_straight(*op)) {
        index_to_arith::run(function)?;
        let by_hand = function.walk().into_iter().any(is_launch);
        if !by_hand || function.children().into_iter().any(is_parallel) {
            copy_in_loops::run(function)?;
            linalg::split_softmax(function);
            function.run_passes("linalg-generalize-named-ops")?;
            prepare_linalg::run(function);
            linalg::gather(function);
            function.run_passes(TO_LOOPS)?;
            linalg::gather_parallel_reductions(function);
            linalg::fold_fills(function);
            warnings.extend(launch_everything(&symbols, function, by_hand)?);
        }
        function.run_passes("lower-affine,arith-expand,canonicalize")?;
        sink_into_launches::run(&symbols, function);
    }
    Ok(warnings)
}

/// Whether it has one block, and gives its results through its arguments.
pub(crate) fn is_straight(function: Op<'_>) -> bool {
    function.blocks().len() == 1 && function.children().last().is_some_and(|end| end.operands().is_empty())
}

/// Operations that the runtime carries out around the launches.
pub(crate) fn is_for_the_host(op: Op<'_>) -> bool {
    match op.name() {
        "cf.assert" => is_known_to_host(op.input(0)),
        "choir.end_repeat" | "choir.repeat" | "choir.result_sizes" | "func.return" => true,
        "gpu.alloc" | "gpu.dealloc" | "gpu.wait" | "memref.alloc" | "memref.alloca" | "memref.dealloc" => true,
        _ => false,
    }
}

fn is_parallel(op: Op<'_>) -> bool {
    op.dialect() == "linalg" || matches!(op.name(), "scf.parallel" | "scf.forall" | "affine.parallel")
}

fn is_launch(op: Op<'_>) -> bool {
    matches!(op.name(), "gpu.launch" | "gpu.launch_func")
}

fn launch_everything<'c>(symbols: &Symbols<'c>, function: Op<'c>, by_hand: bool) -> Result<Vec<Error>> {
    let (ops, mut next, mut warnings) = (function.children(), 0, Vec::new());
    while let Some(&op) = ops.get(next) {
        let first = next;
        next += 1;
        if op.is("scf.parallel") && op.results().is_empty() {
            launch_in_parallel(function, op)?;
        } else if op.is(linalg::SPREAD) {
            warnings.extend(linalg::launch(op)?);
        } else if !by_hand && !is_for_the_host(op) && !sink_into_launches::can_sink(symbols, op) {
            // A value cannot pass from one launch to another, so the thread also runs whatever needs its results.
            let mut member = first;
            while member < next {
                let users = ops[member].results().into_iter().flat_map(uses);
                let position = |(user, _): (Op<'c>, _)| {
                    let outermost = user.ancestors().find(|op| op.parent() == Some(function))?;
                    Some(next + ops[next..].iter().position(|op| *op == outermost)? + 1)
                };
                next = users.filter_map(position).max().unwrap_or(next);
                member += 1;
            }
            let is_loop = |op: &Op<'_>| matches!(op.name(), "scf.for" | "scf.while" | "scf.parallel" | linalg::SPREAD);
            let help = "only outermost linalg ops and parallel loops are spread over the grid";
            let looping = ops[first..next].iter().flat_map(|op| op.walk()).find(is_loop);
            warnings.extend(looping.map(|op| op.error("this loop runs in one thread", help)));
            launch_in_one_thread(&ops[first..next]);
        }
    }
    Ok(warnings)
}

/// The passes run on a function that holds only the flattened loop. They would map the loops in its body too.
fn launch_in_parallel<'c>(function: Op<'c>, op: Op<'c>) -> Result<()> {
    let bounds: Vec<_> = op.operands().iter().map(ValueLike::r#type).collect();
    let apart =
        New::like(op, "func.func").string("sym_name", "__choir_loop").region(&bounds, "func.return").before(function);
    apart.set_signature(&[]);
    flatten(&Builder::before(apart.children()[0]), &apart.arguments());
    apart.run_passes(TO_LAUNCH)?;

    let marker = apart.find(MARKER).pop().ok_or_else(|| Error::internal("mapping a parallel loop lost its body"))?;
    apart.arguments().into_iter().zip(op.operands()).for_each(|(old, new)| replace_uses(old, new));
    op.arguments().into_iter().zip(marker.operands()).for_each(|(old, new)| replace_uses(old, new));
    op.children().into_iter().filter(|op| !op.is("scf.reduce")).for_each(|op| op.move_before(marker));
    apart.children().into_iter().filter(|op| !op.is("func.return")).for_each(|new| new.move_before(op));
    [marker, apart, op].into_iter().for_each(Op::erase);
    Ok(())
}

/// One parallel loop over all points of a box. Its body is a [`MARKER`] that takes the point's indices.
fn flatten<'c>(code: &Builder<'c>, bounds: &[Value<'c>]) {
    let rank = bounds.len() / 3;
    let (lower, upper, steps) = (&bounds[..rank], &bounds[rank..2 * rank], &bounds[2 * rank..]);
    let [zero, one, mut total] = [0, 1, 1].map(|number| code.int("index", number));
    let mut trips = vec![one; rank];
    for dim in (0..rank).rev() {
        let span = code.arith("maxsi", code.arith("subi", upper[dim], lower[dim]), zero);
        trips[dim] = code.arith("ceildivui", span, steps[dim]);
        total = code.arith("muli", total, trips[dim]);
    }
    code.parallel([&[zero], &[total], &[one]], |point| {
        let (mut rest, mut indices) = (point[0], lower.to_vec());
        for dim in (0..rank).rev() {
            let mut trip = rest;
            if dim > 0 {
                rest = code.arith("divui", trip, trips[dim]);
                trip = code.arith("remui", trip, trips[dim]);
            }
            indices[dim] = code.arith("addi", code.arith("muli", trip, steps[dim]), lower[dim]);
        }
        code.op(MARKER, &indices).value("none");
    });
}

fn launch_in_one_thread(ops: &[Op<'_>]) {
    let code = Builder::before(ops[0]);
    let launch = launch::build(&code, [[code.int("index", 1); 3]; 2], &[], &[]);
    let terminator = launch.children()[0];
    for op in ops.iter().filter(|op| !op.is("memref.dealloc")) {
        let early = op.is("memref.alloc") && op.operands().is_empty();
        op.move_before(if early { launch } else { terminator });
    }
}
