//! Attention for a few rows, whose speed is that of memory. Vectors lie along the head, and the cache is read in place.

use super::{fused, hide, higher, store_row};
use crate::attention::floats::Floats;
use crate::attention::problem::{MOST_COLUMNS, Problem, Share};
use crate::attention::results::{Quad, Results, Weights};
use crate::attention::task::{Launch, Task};
use crate::float::{Float, Kind};
use choir_rt::gpu::fast;
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use core::ops::Range;
use half::{bf16, f16};

/// The rows that a block takes.
pub const ROWS: usize = 8;
/// The keys that get their weights together.
const TILE: usize = 32;
/// The sums that are under way at once, which hides the latency of each.
const BATCH: usize = 8;
const LANES: usize = 8;

type Lanes = [f32; LANES];

pub fn launch(on: impl Queue, task: &mut Task<'_>) -> Result<()> {
    match task.problem.cache_kind {
        Kind::F32 => launch_as::<f32>(on, task),
        Kind::F16 => launch_as::<f16>(on, task),
        Kind::Bf16 => launch_as::<bf16>(on, task),
    }
}

fn launch_as<C: Float>(on: impl Queue, task: &mut Task<'_>) -> Result<()>
where
    dot_attention<C>: Kernel,
{
    task.launch(&on, ROWS, |Launch { blocks, problem, q, k, v, lengths, out, partials }| {
        let kernel = include_kernel!(dot_attention<C>).grid(blocks);
        kernel.launch(&on, problem, q, k.cast()?, v.cast()?, lengths, out, partials)
    })
}

#[kernel(block = 1, targets(cpu), instances(<f32>, <f16>, <bf16>))]
fn dot_attention<C: Float>(
    problem: Problem,
    q: &[u16],
    k: &[C],
    v: &[C],
    lengths: &[u32],
    out: Scatter<u16>,
    partials: Scatter<Quad>,
) {
    let Some(share) = Share::of_block(problem, lengths, ROWS) else { return };
    let rows = (share.rows as usize).min(ROWS);
    let columns = (problem.head_size as usize).min(MOST_COLUMNS);
    let mut queries = [[0.0; MOST_COLUMNS]; ROWS];
    let mut sums = [[0.0; MOST_COLUMNS]; ROWS];
    let mut weights = [Weights::NONE; ROWS];
    let mut scores = [0.0; TILE];
    for (row, query) in queries[..rows].iter_mut().enumerate() {
        Floats { bits: q, kind: problem.kind }.read(share.query_start(row as u32), &mut query[..columns]);
    }

    let (k, v) = (&k[share.cache_start(problem.k)..], &v[share.cache_start(problem.v)..]);
    for first in (0..share.keys).step_by(TILE) {
        let len = ((share.keys - first) as usize).min(TILE);
        let keys = &k[first as usize * problem.k.token..];
        let values = &v[first as usize * problem.v.token..];
        for row in 0..rows {
            score(&mut scores, len, &queries[row][..columns], keys, problem.k.token);
            let seen = share.seen_by(row as u32);
            let seen = seen.start.saturating_sub(first)..seen.end.saturating_sub(first);
            let factor = weigh(&mut scores, &mut weights[row], problem.scale, seen);
            add_values(&mut sums[row][..columns], factor, &scores[..len], values, problem.v.token);
        }
    }
    for row in 0..rows {
        store_row(&Results { share, out, partials }, row, weights[row], &sums[row][..columns]);
    }
}

/// The products of a query with `len` keys, which start `stride` apart.
#[inline(never)]
fn score<C: Float>(scores: &mut [f32; TILE], len: usize, query: &[f32], keys: &[C], stride: usize) {
    let (vectors, rest) = query.as_chunks::<LANES>();
    for (batch, scores) in scores.as_chunks_mut::<BATCH>().0[..len.div_ceil(BATCH)].iter_mut().enumerate() {
        // The last key stands in for any past it.
        let keys: [&[C]; BATCH] = from_fn(|step| &keys[(BATCH * batch + step).min(len - 1) * stride..][..query.len()]);
        let mut products = [[0.0; LANES]; BATCH];
        multiply(&mut products, vectors, keys.map(|key| key.as_chunks().0));
        *scores = add_lanes(&products);
        for (column, &element) in (query.len() - rest.len()..).zip(rest) {
            *scores = from_fn(|step| fused(element, keys[step][column].widen(), scores[step]));
        }
    }
}

#[inline(never)]
fn multiply<C: Float>(products: &mut [Lanes; BATCH], query: &[Lanes], keys: [&[[C; LANES]]; BATCH]) {
    let keys = keys.map(|key| &key[..query.len()]);
    let mut sums = [[0.0; LANES]; BATCH];
    for (index, query) in query.iter().enumerate() {
        sums = from_fn(|step| from_fn(|lane| fused(query[lane], keys[step][index][lane].widen(), sums[step][lane])));
    }
    *products = sums;
}

fn add_lanes(products: &[Lanes; BATCH]) -> [f32; BATCH] {
    products.map(|[a, b, c, d, e, f, g, h]| ((a + b) + (c + d)) + ((e + f) + (g + h)))
}

/// Turns a tile of scores into weights. It gives the factor by which the earlier weights must shrink.
#[inline(never)]
fn weigh(scores: &mut [f32; TILE], weights: &mut Weights, scale: f32, seen: Range<u32>) -> f32 {
    if seen.start > 0 || seen.end < TILE as u32 {
        hide(scores, |key| (key as u32 >= seen.start) & ((key as u32) < seen.end));
    }
    let peak = higher(weights.peak, fold(scores, higher) * scale);
    *scores = scores.map(|score| fast::exp2(fused(score, scale, -peak)));
    let factor = fast::exp2(weights.peak - peak);
    *weights = Weights { peak, total: fused(weights.total, factor, fold(scores, |a, b| a + b)) };
    factor
}

/// Combines a tile's numbers as a tree, whose first levels are vectors.
fn fold(numbers: &[f32; TILE], combine: impl Fn(f32, f32) -> f32) -> f32 {
    let half: [f32; TILE / 2] = from_fn(|lane| combine(numbers[lane], numbers[TILE / 2 + lane]));
    let [a, b, c, d, e, f, g, h] = from_fn(|lane| combine(half[lane], half[TILE / 4 + lane]));
    combine(combine(combine(a, e), combine(b, f)), combine(combine(c, g), combine(d, h)))
}

/// Shrinks a row's sums by `factor`, and adds values that start `stride` apart by their weights.
#[inline(never)]
fn add_values<C: Float>(sums: &mut [f32], factor: f32, weights: &[f32], values: &[C], stride: usize) {
    let mut done = 0;
    done += add_runs::<C, { BATCH * LANES }>(&mut sums[done..], factor, weights, &values[done..], stride);
    done += add_runs::<C, { 2 * LANES }>(&mut sums[done..], factor, weights, &values[done..], stride);
    add_runs::<C, 1>(&mut sums[done..], factor, weights, &values[done..], stride);
}

/// As [`add_values`], for as many runs of `N` columns as there are. It gives the number of their columns.
fn add_runs<C: Float, const N: usize>(
    sums: &mut [f32],
    factor: f32,
    weights: &[f32],
    values: &[C],
    stride: usize,
) -> usize {
    let runs = sums.as_chunks_mut::<N>().0;
    for (index, run) in runs.iter_mut().enumerate() {
        let mut sums = run.map(|sum| sum * factor);
        for (key, &weight) in weights.iter().enumerate() {
            let values = &values[key * stride + index * N..][..N];
            for (sum, value) in sums.iter_mut().zip(values) {
                gpu::unroll();
                *sum = fused(weight, value.widen(), *sum);
            }
        }
        *run = sums;
    }
    N * runs.len()
}
