//! Turns an `scf.parallel` that has results into a `choir.spread`, whose outputs are temporaries.

use super::SPREAD;
use super::num::Num;
use crate::gpu::effects::{is_memref, is_pure};
use crate::gpu::steps::Steps;
use crate::gpu::types;
use crate::ir::{Builder, DYNAMIC, Op, Value, ValueLike, arguments, id, join, memref_of, ops_in, replace_uses, uses};
use std::collections::HashSet;

pub(crate) fn gather_parallel_reductions(function: Op<'_>) {
    for op in function.children().into_iter().filter(|op| op.is("scf.parallel") && !op.results().is_empty()) {
        let mut steps = Steps::new(function);
        let host_knows_bounds = op.segments()[..3].concat().into_iter().all(|bound| steps.of(bound).is_ok());
        let are_numbers = op.results().iter().all(|result| types::scalar(result.r#type()).is_some());
        if host_knows_bounds && are_numbers && only_kernels_need(op) {
            convert(op);
        }
    }
}

/// Whether its results can stay on the device: nothing like a size or an assertion of the host's follows from them.
fn only_kernels_need(op: Op<'_>) -> bool {
    let (mut pending, mut seen) = (op.results(), HashSet::new());
    while let Some(value) = pending.pop() {
        for (user, _) in uses(value).into_iter().filter(|(user, _)| user.parent() == op.parent()) {
            if is_pure(user) && !user.results().into_iter().any(is_memref) {
                pending.extend(user.results().into_iter().filter(|result| seen.insert(id(*result))));
            } else if !matches!(user.name(), "memref.store" | SPREAD) {
                return false;
            }
        }
    }
    true
}

fn convert(op: Op<'_>) {
    let code = Builder::before(op);
    let [lower, upper, steps, starts] = &op.segments()[..] else { return };
    let rank = lower.len();
    let rounds = |dim: usize| {
        let span = code.arith_by("maxsi", code.arith("subi", upper[dim], lower[dim]), 0);
        Num::new(&code, span).div_ceil(steps[dim]).value()
    };
    let rounds: Vec<_> = (0..rank).map(rounds).collect();
    let outputs: Vec<_> =
        starts.iter().map(|start| code.allocate("memref.alloc", memref_of(start.r#type(), &[], None), &[])).collect();

    // Loops take their sizes from operands. This one is never read.
    let element = starts[0].r#type();
    let shape = code.op("memref.reinterpret_cast", &[]).segments(&[&outputs[..1], &[], &rounds, &[]]);
    let shape = shape.i64s("static_offsets", &[0]).i64s("static_sizes", &vec![DYNAMIC; rank]);
    let shape_type = format!("memref<{}{element}, strided<[{}]>>", "?x".repeat(rank), join(vec![0; rank]));
    let shape = shape.i64s("static_strides", &vec![0; rank]).value(&shape_type);

    let dims = join((0..rank).map(|dim| format!("d{dim}")));
    let to_nothing = format!(", affine_map<({dims}) -> ()>").repeat(outputs.len());
    let spread = code.op(SPREAD, &[]).segments(&[&[shape], &outputs, starts, &[]]);
    let spread = spread.set("indexing_maps", &format!("[affine_map<({dims}) -> ({dims})>{to_nothing}]"));
    let spread = spread.set("iterator_types", &format!("[{}]", join(vec!["#linalg.iterator_type<reduction>"; rank])));
    let held = starts.iter().map(ValueLike::r#type);
    let parameters: Vec<_> = [element].into_iter().chain(held).chain(vec![code.ty("index"); rank]).collect();
    let spread =
        spread.i64s("filled", &Vec::from_iter(0..outputs.len() as i64)).region(&parameters, "choir.yield").add();
    code.fill(spread.blocks()[0], |own| {
        let (held, rounds) = own[1..].split_at(outputs.len());
        for (dim, index) in op.arguments().into_iter().enumerate() {
            replace_uses(index, (Num::new(&code, rounds[dim]) * steps[dim] + lower[dim]).value());
        }
        move_body(&code, op, held)
    });
    op.replace(&Vec::from_iter(outputs.iter().map(|output| code.read(*output, &[]))));
}

/// Moves the loop's body to `code`, and then each region of its `scf.reduce`. It gives their results.
fn move_body<'c>(code: &Builder<'c>, op: Op<'c>, held: &[Value<'c>]) -> Vec<Value<'c>> {
    let move_all_but_last = |mut ops: Vec<Op<'c>>| {
        let last = ops.pop().expect("a block ends in a terminator");
        ops.into_iter().for_each(|op| op.move_before(code.place()));
        last
    };
    let reduce = move_all_but_last(op.children());
    let combine = |(output, block)| {
        arguments(block)
            .into_iter()
            .zip([held[output], reduce.input(output)])
            .for_each(|(old, new)| replace_uses(old, new));
        move_all_but_last(ops_in(block)).input(0)
    };
    reduce.blocks().into_iter().enumerate().map(combine).collect()
}
