//! Work in which each output takes its terms in order. Neighbouring outputs are the lanes of vectors.

use super::{States, piece, share};
use crate::gpu::linalg::fold::Fold;
use crate::gpu::linalg::gpu::THREADS;
use crate::gpu::linalg::mapping::{Points, TILE, Tiles};
use crate::gpu::linalg::num::Hint;
use crate::ir::TypeLike;

/// LLVM unrolls a window of up to so many terms, and then vectorises the loop around it with the states in registers.
const UNROLLED: i64 = 16;

pub(in crate::gpu::linalg) fn emit(fold: &Fold<'_>, points: &Points) {
    let (space, code) = (fold.space, fold.space.code);
    let (outputs, reduced) = (space.axes(&points.parallel), space.nest.reduced());
    let length = THREADS * points.rounds;
    let is_unrolled =
        space.nest.static_count(&reduced).is_some_and(|terms| terms == 1 || terms <= UNROLLED && space.body.is_light());
    let has_lanes = !is_unrolled && !points.parallel.is_empty() && !fold.types().iter().any(TypeLike::is_vector);
    let terms = space.axes(&reduced);
    share(code, outputs.count.div_ceil(length), |task| {
        let range = piece(task, space.num(length), outputs.count);
        if !has_lanes {
            return outputs.walk(&space.origin, range, |point, _| {
                let state = terms.fold(point, &fold.start(point), &|point, state| fold.step(state, point));
                fold.finish(&state, point);
            });
        }
        let states = States::new(code, fold.types(), length);
        outputs.runs(&space.origin, range, |run| {
            outputs.along(&run, Hint::Free, |point, lane| states.set(lane, &fold.start(point)));
            terms.fold(&space.zero(), &[], &|distance, _| {
                outputs.along(&run, Hint::Free, |point, lane| {
                    states.set(lane, &fold.step(&states.get(lane), &point.plus(distance)));
                });
                Vec::new()
            });
            outputs.along(&run, Hint::Free, |point, lane| fold.finish(&states.get(lane), point));
        });
    });
}

pub(in crate::gpu::linalg) fn emit_tiles(fold: &Fold<'_>, tiles: &Tiles) {
    let space = fold.space;
    let [others, rows, columns] =
        [&tiles.others, &tiles.read_along, &tiles.written_along].map(|loops| space.axes(loops));
    let [down, across] = [&rows, &columns].map(|axes| axes.count.div_ceil(TILE));
    share(space.code, others.count * down * across, |task| {
        let base = others.at(&space.origin, task / across / down);
        let own_columns = piece(task % across, space.num(TILE), columns.count);
        rows.walk(&base, piece(task / across % down, space.num(TILE), rows.count), |start, _| {
            columns.walk(start, own_columns, |point, _| fold.finish(&fold.once(point), point));
        });
    });
}

/// The whole op in one thread, on any device.
pub(in crate::gpu::linalg) fn in_order(fold: &Fold<'_>) {
    let space = fold.space;
    let terms = space.axes(&space.nest.reduced());
    space.axes(&space.nest.parallel()).fold(&space.origin, &[], &|point, _| {
        fold.finish(&terms.fold(point, &fold.start(point), &|point, state| fold.step(state, point)), point);
        Vec::new()
    });
}
