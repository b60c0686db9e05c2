//! A block reduces a part of some outputs. The lanes of each take its terms in turn, and then merge in shared memory.

use super::{THREADS, barrier, block, shared, thread};
use crate::gpu::linalg::num::Hint;
use crate::gpu::linalg::tree::{Split, THREADS_LOG, Tree};

pub(in crate::gpu::linalg) fn emit(tree: &Tree<'_>) {
    let (space, code) = (tree.fold.space, tree.fold.space.code);
    let Split { lanes_log, groups, .. } = tree.split;
    let (block, thread) = (block(code), thread(code));
    let slots_log = space.num(THREADS_LOG) - lanes_log;
    // Neighbouring threads are the lanes of one output along rows, and otherwise the same lane of several.
    let inner_log = if tree.is_along_rows { lanes_log } else { slots_log };
    let outer = thread >> inner_log;
    let inner = thread - (outer << inner_log);
    let (slot, lane) = if tree.is_along_rows { (outer, inner) } else { (inner, outer) };
    let lanes_apart_log = if tree.is_along_rows { space.num(0) } else { slots_log };

    let part = if tree.split.parts.known() == Some(1) { space.num(0) } else { block / groups };
    let wanted = ((block - part * groups) << slots_log) + slot;
    let is_wanted = wanted.is_below(tree.outputs.count);
    // A thread that has no output still meets the others at the barriers.
    let output = wanted.min(tree.outputs.count - 1);
    let point = tree.outputs.at(&space.origin, output);
    let [from, to] = tree.range(part);
    let rounds = (to - from + ((space.num(1) << lanes_log) - 1) - lane) >> lanes_log;
    let rounds = rounds.like(code.select(is_wanted, rounds.value(), code.int("index", 0)));
    let state = space.num(0).fold_up_to(rounds, Hint::ByFour, &tree.start(&point, part, lane), |round, state| {
        let term = from + lane + (round << lanes_log);
        tree.step(state, &tree.terms.at(&point, term), output, term)
    });

    let memories: Vec<_> = tree.fold.types().into_iter().map(|ty| shared(code, ty, THREADS)).collect();
    let state = space.num(0).fold_up_to(lanes_log, Hint::Free, &state, |level, state| {
        let half = space.num(1) << (lanes_log - 1 - level);
        // The upper half writes where no thread of the level before has read, so one barrier is enough.
        code.when((lane - half).is_below(half), || {
            state.iter().zip(&memories).for_each(|(value, memory)| code.write(*value, *memory, &[thread.value()]));
        });
        barrier(code);
        let merged = || {
            let place = (thread + (half << lanes_apart_log)).value();
            tree.merge(state, &Vec::from_iter(memories.iter().map(|memory| code.read(*memory, &[place]))))
        };
        code.replace_if(lane.is_below(half), state, merged)
    });
    code.when(code.arith("andi", is_wanted, lane.is(0)), || tree.finish(part, |store| store(&state, &point, output)));
}
