//! Reduces parts on the CPU. The lanes of vectors are either one output's terms in turn, or neighbouring outputs.

use super::{States, piece, share};
use crate::gpu::linalg::num::{Hint, Num};
use crate::gpu::linalg::space::Run;
use crate::gpu::linalg::tree::Tree;
use crate::ir::Value;

/// The states of one output, if each is one value. They are several vectors, so that no addition waits for the one before.
const LANES: i64 = 32;
/// The terms that are computed before they are combined. That loop is element-wise, so LLVM vectorises any body.
const BATCH: i64 = 512;
/// The outputs that a task takes across, and the fewest neighbours for which that pays.
const OUTPUTS: i64 = 1024;
const SHORTEST_RUN: i64 = 8;

pub(in crate::gpu::linalg) fn emit(tree: &Tree<'_>) {
    if tree.is_along_rows || tree.likely_run < SHORTEST_RUN { along_rows(tree) } else { across_rows(tree) }
}

fn along_rows<'c>(tree: &Tree<'c>) {
    let (space, code, parts) = (tree.fold.space, tree.fold.space.code, tree.split.parts);
    let lanes = if tree.fold.types().len() == 1 { LANES } else { LANES / 2 };
    let row = Row {
        tree,
        lanes,
        states: States::new(code, tree.fold.types(), lanes),
        batch: States::new(code, tree.term_types(), BATCH),
    };
    share(code, tree.outputs.count * parts, |task| {
        let (output, part) = (task / parts, task % parts);
        let point = tree.outputs.at(&space.origin, output);
        let [first, others] = [0, 1].map(|lane| row.repeat(&tree.start(&point, part, space.num(lane))));
        row.states.set_vectors(space.num(0), &row.blend(space.num(1), &first, &others));
        tree.terms.runs(&point, tree.range(part), |run| {
            let taken = row.take_straight(&run);
            space.num(0).up_to((run.length - taken).div_ceil(BATCH), Hint::Rolled, |batch| {
                let [from, to] = piece(batch, space.num(BATCH), run.length - taken).map(|place| taken + place);
                let start = run.start.after(from, &tree.terms.inner.step);
                row.take_batch(output, &Run { start, first: run.first + from, length: to - from });
            });
        });
        let state = row.merge_lanes();
        tree.finish(part, |store| store(&state, &point, output));
    });
}

/// The reduction of one output's terms in the lanes of vectors.
struct Row<'a, 'c> {
    tree: &'a Tree<'c>,
    lanes: i64,
    states: States<'c>,
    batch: States<'c>,
}

impl<'c> Row<'_, 'c> {
    fn repeat(&self, values: &[Value<'c>]) -> Vec<Value<'c>> {
        values.iter().map(|value| self.states.code.splat(*value, self.lanes)).collect()
    }

    /// The first `count` lanes of some vectors, and the rest of others.
    fn blend(&self, count: Num<'c>, first: &[Value<'c>], rest: &[Value<'c>]) -> Vec<Value<'c>> {
        let code = self.states.code;
        let count = code.splat(code.narrow_index(count.value()), self.lanes);
        let is_first = code.compare("slt", code.lane_numbers("i32", self.lanes), count);
        first.iter().zip(rest).map(|(first, rest)| code.select(is_first, *first, *rest)).collect()
    }

    /// Takes in a term for each lane, from the one of this number on.
    fn step(&self, state: &[Value<'c>], values: &[Value<'c>], first: Num<'c>) -> Vec<Value<'c>> {
        let code = self.states.code;
        let numbers = code.arith("addi", code.splat(first.value(), self.lanes), code.lane_numbers("index", self.lanes));
        self.tree.take(state, values, numbers)
    }

    /// Takes in a run's whole rounds. `values` gives the terms from a place in the run on. It gives how many it took.
    fn take_rounds(&self, run: &Run<'c>, values: impl FnOnce(Num<'c>) -> Vec<Value<'c>>) -> Num<'c> {
        let (zero, rounds) = (run.length.like(0), run.length / self.lanes);
        let state =
            zero.fold_up_to(rounds, Hint::Rolled, &self.states.get_vectors(zero, self.lanes), |round, state| {
                self.step(state, &values(round * self.lanes), run.first + round * self.lanes)
            });
        self.states.set_vectors(zero, &state);
        rounds * self.lanes
    }

    /// The same straight from memory, if the terms are simple enough.
    fn take_straight(&self, run: &Run<'c>) -> Num<'c> {
        let (space, step) = (self.tree.fold.space, &self.tree.terms.inner.step);
        let wanted = self.tree.fold.combiner().terms();
        if self.tree.is_second || !space.has_lanes(&wanted, step) {
            return space.num(0);
        }
        self.take_rounds(run, |place| space.evaluate_lanes(&wanted, &run.start.after(place, step), step, self.lanes))
    }

    /// Takes in up to [`BATCH`] terms of any kind.
    fn take_batch(&self, output: Num<'c>, run: &Run<'c>) {
        let (tree, zero) = (self.tree, output.like(0));
        tree.terms
            .along(run, Hint::Free, |point, lane| self.batch.set(lane, &tree.term(point, output, run.first + lane)));
        let taken = self.take_rounds(run, |place| self.batch.get_vectors(place, self.lanes));
        self.states.code.when(taken.is_below(run.length), || {
            let state = self.states.get_vectors(zero, self.lanes);
            let next = self.step(&state, &self.batch.get_vectors(taken, self.lanes), run.first + taken);
            self.states.set_vectors(zero, &self.blend(run.length - taken, &next, &state));
        });
    }

    /// Merges the upper half of the lanes into the lower, until one is left.
    fn merge_lanes(&self) -> Vec<Value<'c>> {
        let code = self.states.code;
        let mut vectors = self.states.get_vectors(Num::new(code, 0), self.lanes);
        for half in (0..self.lanes.ilog2()).rev().map(|level| 1 << level) {
            let [lower, upper] =
                [0, half].map(|first| Vec::from_iter(vectors.iter().map(|it| code.slice(*it, first..first + half))));
            vectors = self.tree.merge(&lower, &upper);
        }
        vectors.into_iter().map(|vector| code.lanes(vector)[0]).collect()
    }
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
