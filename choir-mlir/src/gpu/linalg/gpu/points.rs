//! A thread for each point of the parallel loops. Neighbouring threads have neighbouring elements.

use super::{THREADS, block, thread};
use crate::gpu::linalg::fold::Fold;
use crate::gpu::linalg::mapping::{Points, TILE, Tiles};
use crate::gpu::linalg::num::{Hint, Num};
use crate::gpu::linalg::space::Point;

/// The threads that write side by side in a tile. They fill a sector of memory.
const ABREAST: i64 = THREADS / TILE;

pub(in crate::gpu::linalg) fn emit<'c>(fold: &Fold<'c>, points: &Points) {
    let (space, code) = (fold.space, fold.space.code);
    let (outputs, terms) = (space.axes(&points.parallel), space.axes(&space.nest.reduced()));
    let first = block(code) * (THREADS * points.rounds) + thread(code);
    let guarded = |number: Num<'c>| {
        code.when(number.is_below(outputs.count), || {
            let point = outputs.at(&space.origin, number);
            let state = terms.fold(&point, &fold.start(&point), &|point, state| fold.step(state, point));
            fold.finish(&state, &point);
        });
    };
    if points.rounds == 1 {
        return guarded(first);
    }
    let [whole, cut] = code.branch((first + (points.rounds - 1) * THREADS).is_below(outputs.count));
    code.inside(whole, |_| {
        all_at_once(fold, (0..points.rounds).map(|round| outputs.at(&space.origin, first + round * THREADS)))
    });
    code.inside(cut, |_| space.num(0).up_to(points.rounds, Hint::Rolled, |round| guarded(first + round * THREADS)));
}

/// All loads come before the first store, past which the compiler could not move them.
fn all_at_once<'c>(fold: &Fold<'c>, points: impl Iterator<Item = Point<'c>>) {
    let results: Vec<_> = points.map(|point| (fold.once(&point), point)).collect();
    results.iter().for_each(|(values, point)| fold.finish(values, point));
}

/// A block has a tile. It uses the whole of each line that it brings into the cache, so it needs no shared memory.
pub(in crate::gpu::linalg) fn emit_tiles(fold: &Fold<'_>, tiles: &Tiles) {
    let (space, code) = (fold.space, fold.space.code);
    let [others, rows, columns] =
        [&tiles.others, &tiles.read_along, &tiles.written_along].map(|loops| space.axes(loops));
    let [down, across] = [&rows, &columns].map(|axes| axes.count.div_ceil(TILE));
    let (block, thread) = (block(code), thread(code));
    let row = block / across % down * TILE + thread / ABREAST;
    let first = block % across * TILE + thread % ABREAST;
    let rounds = TILE / ABREAST;
    code.when(row.is_below(rows.count), || {
        let start = rows.at(&others.at(&space.origin, block / across / down), row);
        let one_by_one = || {
            space.num(0).up_to(rounds, Hint::Rolled, |round| {
                let column = first + round * ABREAST;
                code.when(column.is_below(columns.count), || {
                    all_at_once(fold, [columns.at(&start, column)].into_iter())
                });
            });
        };
        if !space.body.is_light() {
            return one_by_one();
        }
        let [whole, cut] = code.branch((first + (rounds - 1) * ABREAST).is_below(columns.count));
        code.inside(whole, |_| all_at_once(fold, (0..rounds).map(|round| columns.at(&start, first + round * ABREAST))));
        code.inside(cut, |_| one_by_one());
    });
}
