//! Reduces parts on the CPU. The lanes of vectors are either one output's terms in turn, or neighbouring outputs.

use super::{States, piece, share};
use crate::gpu::linalg::num::{Hint, Num};
use crate::gpu::linalg::space::Run;
use crate::gpu::linalg::tree::Tree;
use crate::ir::{TypeExt, Value, ValueLike};

/// The states of one output. They are several vectors, so that an addition need not wait for the one before.
const LANES: i64 = 32;
/// The outputs that a task takes across, and the fewest neighbours for which that pays.
const OUTPUTS: i64 = 1024;
const SHORTEST_RUN: i64 = 8;

pub(in crate::gpu::linalg) fn emit(tree: &Tree<'_>) {
    if tree.is_along_rows || tree.likely_run < SHORTEST_RUN { along_rows(tree) } else { across_rows(tree) }
}

fn along_rows<'c>(tree: &Tree<'c>) {
    let (space, code, parts) = (tree.fold.space, tree.fold.space.code, tree.split.parts);
    let states = States::new(code, tree.fold.types(), LANES);
    share(code, tree.outputs.count * parts, |task| {
        let (output, part) = (task / parts, task % parts);
        let point = tree.outputs.at(&space.origin, output);
        let later_start = tree.start(&point, part, space.num(1));
        (0..LANES).for_each(|lane| states.set(space.num(lane), &later_start));
        states.set(space.num(0), &tree.start(&point, part, space.num(0)));
        tree.terms.runs(&point, tree.range(part), |run| {
            let take = |skipped: Num<'c>, length, hint| {
                let some =
                    Run { start: run.start.after(skipped, &tree.terms.inner.step), first: run.first + skipped, length };
                tree.terms.along(&some, hint, |point, lane| {
                    states.set(lane, &tree.step(&states.get(lane), point, output, some.first + lane));
                });
            };
            let rounds = run.length / LANES;
            space.num(0).up_to(rounds, Hint::Rolled, |round| take(round * LANES, space.num(LANES), Hint::Vectors));
            take(rounds * LANES, run.length % LANES, Hint::Rolled);
        });
        let state = merge_lanes(tree, &states);
        tree.finish(part, |store| store(&state, &point, output));
    });
}

/// Merges the upper half of the lanes into the lower, until one is left.
fn merge_lanes<'c>(tree: &Tree<'c>, states: &States<'c>) -> Vec<Value<'c>> {
    let code = states.code;
    let load = |array: &Value<'c>| {
        let ty = format!("vector<{LANES}x{}>", array.r#type().element());
        code.op("vector.load", &[*array, code.int("index", 0)]).value(&ty)
    };
    let mut vectors: Vec<_> = states.arrays.iter().map(load).collect();
    for half in (0..LANES.ilog2()).rev().map(|level| 1 << level) {
        let [lower, upper] =
            [0, half].map(|first| Vec::from_iter(vectors.iter().map(|it| code.slice(*it, first..first + half))));
        vectors = tree.fold.merge(&lower, &upper);
    }
    vectors.into_iter().map(|vector| code.lanes(vector)[0]).collect()
}

fn across_rows(tree: &Tree<'_>) {
    let (space, code, outputs) = (tree.fold.space, tree.fold.space.code, &tree.outputs);
    let states = States::new(code, tree.fold.types(), OUTPUTS);
    let pieces = outputs.count.div_ceil(OUTPUTS);
    share(code, pieces * tree.split.parts, |task| {
        let part = task / pieces;
        outputs.runs(&space.origin, piece(task % pieces, space.num(OUTPUTS), outputs.count), |run| {
            outputs.along(&run, Hint::Free, |point, lane| states.set(lane, &tree.start(point, part, space.num(0))));
            tree.terms.walk(&space.zero(), tree.range(part), |distance, term| {
                outputs.along(&run, Hint::Free, |point, lane| {
                    states.set(lane, &tree.step(&states.get(lane), &point.plus(distance), run.first + lane, term));
                });
            });
            tree.finish(part, |store| {
                outputs.along(&run, Hint::Free, |point, lane| store(&states.get(lane), point, run.first + lane));
            });
        });
    });
}
