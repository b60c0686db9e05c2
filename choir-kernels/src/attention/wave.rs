//! Attention by `gpu::matrix`, for AMD's waves of either size. Each wave has 16 rows, and all go through the keys
//! together. A head has `HEAD` blocks of 16 with its padding.
//!
//! A wave keeps its queries in registers, unless the head is *long*. Then they stay in shared memory, and keys and
//! values take turns in the rest of it.

use super::problem::{Problem, Share, Strides};
use super::results::{Quad, Results, Weights};
use super::task::{Launch, Task};
use crate::float::{Float, Kind};
use crate::staging::{Lines, Matrix, THREADS};
use crate::tile::{Chunk, can_run};
use choir_rt::gpu::matrix::{A, Half, Rows, Sums};
use choir_rt::gpu::{fast, warp};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use half::{bf16, f16};

/// The keys in shared memory at a time.
const KEYS: usize = 32;

const fn is_long(head: usize, warp_size: usize) -> bool {
    head > warp_size / 8
}

/// The rows that a block takes. For the longest heads, two waves of 32 lanes divide the columns of the same rows.
const fn height(head: usize, warp_size: usize) -> usize {
    THREADS / if head > 8 { 64 } else { warp_size } * 16
}

const fn chunks(head: usize, warp_size: usize) -> usize {
    let queries = Lines::chunks(height(head, warp_size), 16 * head);
    let keys = Lines::chunks(KEYS, 16 * head);
    let values = Lines::chunks(16 * head, KEYS);
    if is_long(head, warp_size) {
        queries + values
    } else if queries > keys + values {
        queries
    } else {
        keys + values
    }
}

pub(super) fn launch(on: impl Queue, task: &mut Task<'_>) -> Result<bool> {
    if !task.is_in_halves() {
        return Ok(false);
    }
    match (task.problem.kind == Kind::F16, task.problem.head_size) {
        (true, ..=64) => launch_as::<f16, 4>(on, task),
        (true, ..=128) => launch_as::<f16, 8>(on, task),
        (true, _) => launch_as::<f16, 16>(on, task),
        (false, ..=64) => launch_as::<bf16, 4>(on, task),
        (false, ..=128) => launch_as::<bf16, 8>(on, task),
        (false, _) => launch_as::<bf16, 16>(on, task),
    }
}

fn launch_as<T: Half + Float, const HEAD: usize>(on: impl Queue, task: &mut Task<'_>) -> Result<bool>
where
    wave_attention<T, HEAD>: Kernel,
{
    let kernel = include_kernel!(wave_attention<T, HEAD>);
    let warp_size = on.device().properties().warp_size;
    let chunks = chunks(HEAD, warp_size);
    if !can_run(kernel.info(on.device()), on.device(), chunks)? {
        return Ok(false);
    }
    task.launch(&on, height(HEAD, warp_size), |Launch { blocks, problem, q, k, v, lengths, out, partials }| {
        kernel.grid(blocks).launch(&on, problem, q.cast()?, k.cast()?, v.cast()?, lengths, out, partials, chunks)
    })?;
    Ok(true)
}

#[kernel(block = THREADS, targets(amd), instances(<f16, 4>, <f16, 8>, <f16, 16>, <bf16, 4>, <bf16, 8>, <bf16, 16>))]
pub(super) fn wave_attention<T: Half + Float, const HEAD: usize>(
    problem: Problem,
    q: &[T],
    k: &[T],
    v: &[T],
    lengths: &[u32],
    out: Scatter<u16>,
    partials: Scatter<Quad>,
    memory: Shared<Chunk>,
) {
    let (height, depth) = (height(HEAD, warp::size()), 16 * HEAD);
    let Some(share) = Share::of_block(problem, lengths, height) else { return };
    let memory = memory.slice(0..chunks(HEAD, warp::size()));
    let is_long = is_long(HEAD, warp::size());
    let q_lines = Lines::new(memory, 0, height, depth);
    let after_queries = Lines::chunks(height, depth);
    let k_lines = Lines::new(memory, if is_long { after_queries } else { 0 }, KEYS, depth);
    let v_start = if is_long { after_queries } else { Lines::chunks(KEYS, depth) };
    let v_lines = Lines::new(memory, v_start, depth, KEYS);

    // This wave's rows, and its blocks of their columns.
    let top = 16 * warp::id() % height;
    let blocks = HEAD * height / (THREADS / warp::size() * 16);
    let left = 16 * warp::id() / height * 16 * blocks;

    q_lines.fill_rows(|row, column| chunk(share, q, share.query_start(row as u32), row < share.rows as usize, column));
    gpu::barrier();
    let held: [A<T>; HEAD] = from_fn(|step| if is_long { A::zero() } else { q_lines.as_a(top, 16 * step) });
    let starts = Rows::filled(0).map(|row, _| share.seen_by((top + row) as u32).start as i32);
    let ends = Rows::filled(0).map(|row, _| share.seen_by((top + row) as u32).end as i32);
    let open = share.seen_by_all(0..share.rows);

    let mut sums = [Sums::zero(); HEAD];
    let mut softmax = Softmax::NEW;
    for tile in 0..share.keys.div_ceil(KEYS as u32) {
        let key = tile * KEYS as u32;
        let from_cache = |cache, strides: Strides, row: usize, column| {
            let row = key as usize + row;
            chunk(share, cache, share.cache_start(strides) + row * strides.token, row < share.keys as usize, column)
        };
        let load_values = || v_lines.fill_columns(|row, column| from_cache(v, problem.v, row, column));
        gpu::barrier();
        k_lines.fill_rows(|row, column| from_cache(k, problem.k, row, column));
        if !is_long {
            load_values();
        }
        gpu::barrier();

        let mut scores = [Sums::zero(); 2];
        let mut add_step = |step: usize, queries: A<T>| {
            scores = from_fn(|half| scores[half].multiply_add(queries, k_lines.as_b(16 * half, 16 * step)));
        };
        if is_long {
            for step in 0..HEAD {
                // More steps at once would load more than the registers hold.
                gpu::unroll_by::<2>();
                add_step(step, q_lines.as_a(top, 16 * step));
            }
            gpu::barrier();
            load_values();
            gpu::barrier();
        } else {
            for (step, &queries) in held.iter().enumerate() {
                gpu::unroll();
                add_step(step, queries);
            }
        }
        if key < open.start || key + KEYS as u32 > open.end {
            scores = from_fn(|half| mask(scores[half], key + 16 * half as u32, starts, ends));
        }
        let ([early, late], factors) = softmax.weigh::<T>(scores, problem.scale);
        for (step, sums) in sums[..blocks].iter_mut().enumerate() {
            gpu::unroll();
            let values = |key| v_lines.as_b(left + 16 * step, key);
            *sums = sums.zip_rows(factors, |sum, factor| sum * factor);
            *sums = sums.multiply_add(early, values(0)).multiply_add(late, values(16));
        }
    }
    store::<T>(Results { share, out, partials }, (top, left), &sums[..blocks], softmax);
}

/// The elements from `column` on of the head at `start`, with zeros past its end or if it is not present.
fn chunk<T: Half + Float>(share: Share, all: &[T], start: usize, is_present: bool, column: usize) -> [u16; 8] {
    let elements = all.get(start..).unwrap_or_default();
    Matrix { elements, rows: is_present.into(), columns: share.problem.head_size as usize, stride: 0 }.chunk(0, column)
}

/// Hides the keys that rows do not see, in the scores of the keys from `key` on.
fn mask(scores: Sums, key: u32, starts: Rows<i32>, ends: Rows<i32>) -> Sums {
    let keys = Sums::from_fn(|_, column| (key + column as u32) as i32);
    let seen = keys.zip_rows(starts, |key, start| if key < start { i32::MAX } else { key });
    let seen = seen.zip_rows(ends, |key, end| i32::from(key < end));
    scores.zip(seen, |score, seen| if seen != 0 { score } else { f32::NEG_INFINITY })
}

/// Stores a wave's sums, which start at row `top` and column `left`.
fn store<T: Float>(results: Results<'_>, (top, left): (usize, usize), sums: &[Sums], softmax: Softmax) {
    let share = results.share;
    let place = |row: usize| (top + row < share.rows as usize).then(|| results.row((top + row) as u32));
    if left == 0 {
        softmax.peaks.for_each(|row, peak| place(row).map_or((), |result| result.store_peak(peak)));
        softmax.totals.for_each(|row, total| place(row).map_or((), |result| result.store_total(total)));
    }
    let factors = softmax.peaks.zip(softmax.totals, |peak, total| Weights { peak, total }.factor());
    for (step, sums) in sums.iter().enumerate() {
        gpu::unroll();
        sums.zip_rows(factors, |sum, factor| sum * factor).for_each(|row, column, sum| {
            let column = left + 16 * step + column;
            if (top + row < share.rows as usize) & (column < share.problem.head_size as usize) {
                results.row((top + row) as u32).store_as::<T>(column, sum);
            }
        });
    }
}

struct Softmax {
    /// The greatest scores so far, scaled.
    peaks: Rows,
    /// The sums of the weights, relative to the peaks.
    totals: Rows,
}

impl Softmax {
    const NEW: Self = Self { peaks: Rows::filled(Weights::NONE.peak), totals: Rows::filled(0.0) };

    /// Gives the weights of scores, and the factors by which each row's earlier weights must shrink.
    fn weigh<T: Half>(&mut self, [early, late]: [Sums; 2], scale: f32) -> ([A<T>; 2], Rows) {
        let greatest = early.zip(late, f32::max).reduce_rows(f32::max);
        let peaks = self.peaks.zip(greatest, |peak, greatest| peak.max(greatest * scale));
        let factors = self.peaks.zip(peaks, |old, new| fast::exp2(old - new));
        let weigh = |scores: Sums| scores.zip_rows(peaks, |score, peak| fast::exp2(score.mul_add(scale, -peak)));
        let [early, late] = [early, late].map(weigh);
        let added = early.zip(late, |a, b| a + b).reduce_rows(|a, b| a + b);
        self.totals = self.totals.zip(factors, |total, factor| total * factor).zip(added, |a, b| a + b);
        self.peaks = peaks;
        ([early.round(), late.round()], factors)
    }
}
