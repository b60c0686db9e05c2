//! Attention in ordinary arithmetic, with a thread for each query. It suits a CPU, which vectorises along the head.

use super::softmax::scale;
use super::{Job, Lengths};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use half::bf16;

/// Partial sums in a dot product, which would otherwise have to be added in order.
const LANES: usize = 16;

pub(super) fn launch<const SIZE: usize>(on: impl Queue, job: &mut Job<'_>) -> Result<bool>
where
    plain_attention<SIZE>: Kernel,
{
    let kernel = include_kernel!(plain_attention<SIZE>);
    let (q, k, v) = (job.q.as_chunks()?, job.k.as_chunks()?, job.v.as_chunks()?);
    kernel.launch(on, q, k, v, job.out.as_chunks_mut()?, job.lengths).map(|()| true)
}

#[kernel(block = 32, instances(<64>, <128>))]
pub(super) fn plain_attention<const SIZE: usize>(
    q: &[[bf16; SIZE]],
    k: &[[bf16; SIZE]],
    v: &[[bf16; SIZE]],
    out: Out<[bf16; SIZE]>,
    lengths: Lengths,
) {
    for (row, out) in out {
        let (head, query) = (row / lengths.queries as usize, row % lengths.queries as usize);
        let first = head * lengths.keys as usize;
        let (mut sums, mut peak, mut total) = ([0.0f32; SIZE], f32::MIN, 0.0);
        for key in first..first + lengths.seen_by(query as u32) as usize {
            let score = dot(&q[row], &k[key]) * scale(SIZE);
            let higher = peak.max(score);
            let (factor, weight) = (gpu::fast::exp2(peak - higher), gpu::fast::exp2(score - higher));
            (peak, total) = (higher, total * factor + weight);
            for (sum, &value) in sums.iter_mut().zip(&v[key]) {
                *sum = *sum * factor + weight * widen(value);
            }
        }
        let factor = 1.0 / total;
        for (out, sum) in out.iter_mut().zip(&sums) {
            *out = bf16::from_f32(sum * factor);
        }
    }
}

fn dot<const SIZE: usize>(a: &[bf16; SIZE], b: &[bf16; SIZE]) -> f32 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        for (sum, (&a, &b)) in sums.iter_mut().zip(a.iter().zip(b)) {
            *sum += widen(a) * widen(b);
        }
    }
    sums.iter().sum()
}

/// `bf16::to_f32` also quiets a NaN, which the arithmetic that follows does anyway.
fn widen(value: bf16) -> f32 {
    f32::from_bits(u32::from(value.to_bits()) << 16)
}
