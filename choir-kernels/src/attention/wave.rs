//! Attention by `gpu::matrix`, for AMD's waves of either size. Each wave keeps 16 queries in its registers, and all go
//! through the keys together. A head has `HEAD` blocks of 16.

use super::softmax::scale;
use super::{Job, Lengths};
use crate::staging::{Lines, Matrix, THREADS};
use crate::tile::{Chunk, can_run};
use choir_rt::gpu::matrix::{A, Rows, Sums};
use choir_rt::gpu::{fast, warp};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use half::bf16;

/// The keys in shared memory at a time.
const KEYS: usize = 32;

/// The queries that a block takes.
const fn queries(warp_size: usize) -> usize {
    THREADS / warp_size * 16
}

pub(super) fn launch<const HEAD: usize>(on: impl Queue, job: &mut Job<'_>) -> Result<bool>
where
    wave_attention<HEAD>: Kernel,
{
    let kernel = include_kernel!(wave_attention<HEAD>).grid(job.blocks(queries(on.device().properties().warp_size)));
    if !can_run(kernel.info(on.device()), on.device(), 0)? {
        return Ok(false);
    }
    kernel.launch(on, job.q, job.k, job.v, job.out, job.lengths).map(|()| true)
}

#[kernel(block = THREADS, targets(amd), instances(<4>, <8>))]
pub(super) fn wave_attention<const HEAD: usize>(
    q: &[bf16],
    k: &[bf16],
    v: &[bf16],
    out: Scatter<bf16>,
    lengths: Lengths,
) {
    let (rows, columns) = (queries(warp::size()), 16 * HEAD);
    let (head, top) = lengths.place_of_block(rows);
    let part = |rows: u32| head as usize * rows as usize * columns..(head as usize + 1) * rows as usize * columns;
    let q = Matrix { elements: &q[part(lengths.queries)], rows: lengths.queries as usize, columns, stride: columns };
    let k = Matrix { elements: &k[part(lengths.keys)], rows: lengths.keys as usize, columns, stride: columns };
    let v = Matrix { elements: &v[part(lengths.keys)], rows: lengths.keys as usize, columns, stride: columns };
    let out = out.slice(part(lengths.queries));

    // Keys and values take the queries' place.
    let memory = shared!([Chunk; Lines::chunks(queries(32), 16 * HEAD)]);
    let q_lines = Lines::new(memory, 0, rows, columns);
    let k_lines = Lines::new(memory, 0, KEYS, columns);
    let v_lines = Lines::new(memory, Lines::chunks(KEYS, columns), columns, KEYS);
    q_lines.copy_rows(q, (top as usize, 0));
    gpu::barrier();
    let queries: [A<bf16>; HEAD] = from_fn(|step| q_lines.as_a(16 * warp::id(), 16 * step));
    let first = top + 16 * warp::id() as u32;

    let mut sums = [Sums::zero(); HEAD];
    let mut softmax = Softmax::NEW;
    for tile in 0..lengths.seen_by(top + rows as u32 - 1).div_ceil(KEYS as u32) {
        let key = tile as usize * KEYS;
        gpu::barrier();
        k_lines.copy_rows(k, (key, 0));
        v_lines.copy_columns(v, (key, 0));
        gpu::barrier();
        let scores = [0, 16].map(|line| {
            let mut scores = Sums::zero();
            for (step, &queries) in queries.iter().enumerate() {
                gpu::unroll();
                scores = scores.multiply_add(queries, k_lines.as_b(line, 16 * step));
            }
            scores.map(|row, column, score| {
                let is_seen = ((key + line + column) as u32) < lengths.seen_by(first + row as u32);
                if is_seen { score * scale(columns) } else { f32::NEG_INFINITY }
            })
        });
        let ([early, late], factors) = softmax.weigh(scores);
        for (step, sums) in sums.iter_mut().enumerate() {
            gpu::unroll();
            *sums = sums.zip_rows(factors, |sum, factor| sum * factor);
            *sums =
                sums.multiply_add(early, v_lines.as_b(16 * step, 0)).multiply_add(late, v_lines.as_b(16 * step, 16));
        }
    }

    let factors = softmax.totals.map(|_, total| fast::recip(total));
    for (step, sums) in sums.iter().enumerate() {
        gpu::unroll();
        sums.zip_rows(factors, |sum, factor| sum * factor).for_each(|row, column, sum| {
            let query = first as usize + row;
            if query < lengths.queries as usize {
                out.store(query * columns + 16 * step + column, bf16::from_f32(sum));
            }
        });
    }
}

struct Softmax {
    /// The greatest scores so far.
    peaks: Rows,
    /// The sums of the weights, relative to the peaks.
    totals: Rows,
}

impl Softmax {
    // Not infinite, so that a tile of scores that are all minus infinity gives zeros.
    const NEW: Self = Self { peaks: Rows::filled(f32::MIN), totals: Rows::filled(0.0) };

    /// Gives the weights of scaled scores, and the factors by which each row's earlier weights must shrink.
    fn weigh(&mut self, [early, late]: [Sums; 2]) -> ([A<bf16>; 2], Rows) {
        let peaks = early.zip(late, f32::max).reduce_rows(f32::max).zip(self.peaks, f32::max);
        let factors = self.peaks.zip(peaks, |old, new| fast::exp2(old - new));
        let [early, late] = [early, late].map(|scores| scores.zip_rows(peaks, |score, peak| fast::exp2(score - peak)));
        let added = early.zip(late, |a, b| a + b).reduce_rows(|a, b| a + b);
        self.totals = self.totals.zip(factors, |total, factor| total * factor).zip(added, |a, b| a + b);
        self.peaks = peaks;
        ([early.round(), late.round()], factors)
    }
}
