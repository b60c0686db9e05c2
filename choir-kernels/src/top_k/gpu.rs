//! A block gathers in shared memory what beats its bar. When that is nearly full, it sorts it and raises the bar.
//!
//! One launch finds the best of each part of a row, and a second the best of those.

use super::Search;
use crate::float::{Float, with_float};
use crate::ranking::{Contender, contender, index_of};
use crate::team::{BATCH, THREADS};
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use core::array::from_fn;
use half::{bf16, f16};

/// The elements that a block looks at between barriers.
const STEP: usize = BATCH * THREADS;
/// The most that a pair of launches finds.
const MOST: usize = 1024;
const ROOM: usize = MOST + STEP;

/// The ranks `first..first + count` of the `k` of each row.
#[derive(Clone, Copy, DeviceCopy)]
struct Round {
    columns: usize,
    k: usize,
    first: usize,
    count: usize,
    parts: u32,
}

pub fn launch<T: Float>(on: impl Queue, Search { input, k, values, indices }: Search<'_, T>) -> Result<()> {
    let (rows, columns) = (input.rows(), input.columns());
    // Both launches then have as much to read, unless fewer parts fill the device.
    let balanced = (columns / k.min(MOST)).isqrt().min(columns.div_ceil(ROOM));
    let parts = balanced.min((4 * on.device().properties().multiprocessors).div_ceil(rows));
    let mut found = on.zeros(rows * parts * k.min(MOST))?;
    for first in (0..k).step_by(MOST) {
        let round = Round { columns, k, first, count: MOST.min(k - first), parts: parts as u32 };
        with_float!(T as E => {
            let input = input.view().cast()?;
            include_kernel!(top_of_parts::<E>).grid(rows * parts).launch(&on, round, input, indices, &mut found)?;
            include_kernel!(top_of_rows::<E>).grid(rows).launch(&on, round, input, &found, values.cast_mut()?, indices)?;
        });
    }
    Ok(())
}

/// `indices` has the ranks of earlier rounds. A part with too few elements fills up with zeros.
#[kernel(block = THREADS, targets(nvidia, amd), instances(<f32>, <f16>, <bf16>))]
fn top_of_parts<T: Float>(round: Round, input: &[T], indices: &[u32], found: Scatter<Contender>) {
    let block = gpu::block_idx().x;
    let (row, part) = ((block as u32 / round.parts) as usize, (block as u32 % round.parts) as usize);
    let input = &input[row * round.columns..][..round.columns];
    let at = |index: usize| contender(input[index].widen(), index);
    let ceiling = if round.first == 0 { Contender::MAX } else { at(indices[row * round.k + round.first - 1] as usize) };
    let each = (round.columns as u32).div_ceil(round.parts) as usize;
    let start = (part * each).min(input.len());
    let below_ceiling = |index| Some(at(start + index)).filter(|&it| it < ceiling).unwrap_or(0);
    select(each.min(input.len() - start), round.count, below_ceiling, |rank, winner| {
        found.store(block * round.count + rank, winner);
    });
}

#[kernel(block = THREADS, targets(nvidia, amd), instances(<f32>, <f16>, <bf16>))]
fn top_of_rows<T: Float>(round: Round, input: &[T], found: &[Contender], values: Scatter<T>, indices: Scatter<u32>) {
    let (row, len) = (gpu::block_idx().x, round.parts as usize * round.count);
    let found = &found[row * len..][..len];
    let write = |rank, winner| {
        let place = row * round.k + round.first + rank;
        values.store(place, input[row * round.columns + index_of(winner)]);
        indices.store(place, index_of(winner) as u32);
    };
    select(len, round.count, |index| found[index], write);
}

/// Gives `write` the best `count` of `len` contenders, and their ranks. The whole block calls it.
fn select(len: usize, count: usize, at: impl Fn(usize) -> Contender, write: impl Fn(usize, Contender)) {
    let (kept, counter) = (shared!([Contender; ROOM]), shared!([u32; 1]));
    let thread = gpu::thread_idx().x;
    let load = |start: usize| -> [Contender; BATCH] {
        from_fn(|step| Some(start + step * THREADS + thread).filter(|&index| index < len).map_or(0, &at))
    };
    if thread == 0 {
        counter.store(0, 0);
    }
    gpu::barrier();
    let (mut bar, mut used) = (0, 0);
    let mut batch = load(0);
    for start in (0..len).step_by(STEP) {
        for new in batch {
            if new > bar {
                kept.store(counter.fetch_add(0, 1) as usize % ROOM, new);
            }
        }
        batch = load(start + STEP);
        gpu::barrier();
        used = counter.load(0) as usize;
        gpu::barrier();
        if used + STEP > ROOM || start + STEP >= len {
            sort(kept, used);
            if used >= count {
                used = count;
                bar = kept.load((count - 1) % ROOM);
            }
            if thread == 0 {
                counter.store(0, used as u32);
            }
            gpu::barrier();
        }
    }
    for rank in (thread..count).step_by(THREADS) {
        write(rank, if rank < used { kept.load(rank % ROOM) } else { 0 });
    }
}

/// A bitonic sort of the first `len`, the best first. Each exchange goes the same way, so those past `len` are left out.
fn sort(kept: Shared<Contender>, len: usize) {
    let len = len as u32;
    let mut sorted = 1;
    while sorted < len {
        let mut distance = sorted;
        while distance > 0 {
            // The first step of a merge takes the second run backwards.
            let flip = if distance == sorted { 2 * distance - 1 } else { distance };
            let mut pair = gpu::thread_idx().x as u32;
            loop {
                let low = 2 * pair - (pair & (distance - 1));
                if low >= len {
                    break;
                }
                if low ^ flip < len {
                    let (low, high) = (low as usize % ROOM, (low ^ flip) as usize % ROOM);
                    let (a, b) = (kept.load(low), kept.load(high));
                    kept.store(low, a.max(b));
                    kept.store(high, a.min(b));
                }
                pair += THREADS as u32;
            }
            gpu::barrier();
            distance /= 2;
        }
        sorted *= 2;
    }
}
