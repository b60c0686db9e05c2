//! Attention for the CPU. Each block is one thread, whose arrays of eight or sixteen floats become vectors.
//!
//! The inner loops are functions that stay calls, so that each has all the registers and is compiled once.

mod dots;
mod panels;

use super::results::{Results, Weights};
use super::task::Task;
use choir_rt::gpu::target::has_fma;
use choir_rt::{Queue, Result};

pub(super) fn launch(on: impl Queue, task: &mut Task<'_>) -> Result<()> {
    if task.problem.rows() as usize <= dots::ROWS { dots::launch(on, task) } else { panels::launch(on, task) }
}

/// `f32::max` in one instruction. A NaN among the scores still shows, in its own weight.
fn higher(peak: f32, score: f32) -> f32 {
    if score > peak { score } else { peak }
}

/// `a × b + c`, in one instruction where there is one.
fn fused(a: f32, b: f32, c: f32) -> f32 {
    if has_fma() { a.mul_add(b, c) } else { a * b + c }
}

/// Gives minus infinity to the scores that are not seen.
fn hide<const N: usize>(scores: &mut [f32; N], is_seen: impl Fn(usize) -> bool) {
    // A choice of values here would become a branch around each store.
    let hidden = f32::NEG_INFINITY.to_bits();
    *scores = core::array::from_fn(|lane| {
        let kept = u32::from(is_seen(lane)).wrapping_neg();
        f32::from_bits(scores[lane].to_bits() & kept | hidden & !kept)
    });
}

#[inline(never)]
fn store_row(results: &Results<'_>, row: usize, weights: Weights, sums: &[f32]) {
    let result = results.row(row as u32);
    let factor = weights.factor();
    result.store_weights(weights);
    for (column, sum) in sums.iter().enumerate() {
        result.store(column, sum * factor);
    }
}
