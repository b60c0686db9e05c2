//! A GPU's product of a few rows by a large matrix, which goes from memory straight to registers.
//!
//! In each round a thread multiplies 4 lines of `b` by 4 steps along k, whichever way its quads lie.

use super::epilogue::Output;
use super::job::Job;
use super::plan::Plan;
use super::quads::Quads;
use super::split::{self, Cover, Extent, Launch, Share};
use choir_rt::gpu::warp::Group;
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;

/// Each few rows read all of `b` again.
const MOST_ROWS: usize = 64;

/// How the threads of a block stand. Where a line's elements lie together, all of them share four lines.
#[derive(Clone, Copy)]
struct Stand {
    abreast: usize,
    deep: usize,
}

impl Stand {
    const fn new(is_along_k: bool) -> Self {
        if is_along_k { Self { abreast: 1, deep: 64 } } else { Self { abreast: 16, deep: 16 } }
    }

    const fn threads(self) -> usize {
        self.abreast * self.deep
    }

    const fn extent(self, rows: usize) -> Extent {
        Extent { rows, columns: 4 * self.abreast, least_depth: 16 * self.deep }
    }
}

pub fn launch(on: &impl Queue, job: Job<'_>, fill: usize) -> Result<bool> {
    match (job.m(), job.b.shape.is_row_major()) {
        (1, true) => launch_with::<1, true>(on, job, fill)?,
        (1, false) => launch_with::<1, false>(on, job, fill)?,
        (..=MOST_ROWS, true) => launch_with::<4, true>(on, job, fill)?,
        (..=MOST_ROWS, false) => launch_with::<4, false>(on, job, fill)?,
        _ => return Ok(false),
    }
    Ok(true)
}

fn launch_with<const ROWS: usize, const ALONG_K: bool>(on: &impl Queue, job: Job<'_>, fill: usize) -> Result<()>
where
    streamed_product<ROWS, ALONG_K>: Kernel,
{
    let (a, b) = (job.a.halfwords, job.b.halfwords);
    split::launch(on, job, Stand::new(ALONG_K).extent(ROWS), fill, |Launch { grid, bias, c, plan, cover }| {
        include_kernel!(streamed_product<ROWS, ALONG_K>).grid(grid).launch(on, a, b, bias, c, plan, cover)
    })
}

#[kernel(
    block = Stand::new(ALONG_K).threads(),
    // Left to itself, `ptxas` spills before sm_90.
    min_blocks = 2,
    targets(nvidia, amd),
    instances(<1, true>, <1, false>, <4, true>, <4, false>)
)]
pub fn streamed_product<const ROWS: usize, const ALONG_K: bool>(
    a: &[u16],
    b: &[u16],
    bias: &[u16],
    c: Scatter<u16>,
    plan: Plan,
    cover: Cover,
) {
    let stand = Stand::new(ALONG_K);
    let Share { batch, corner, first, end } = cover.share(stand.extent(ROWS), plan.k);
    let a = Quads::along_k(a, plan.a, batch, plan.m, end);
    let b = if ALONG_K {
        Quads::along_k(b, plan.b, batch, plan.n, end)
    } else {
        Quads::across_k(b, plan.b, batch, plan.n, end)
    };
    let thread = gpu::thread_idx().x;
    let line = corner.left + 4 * (thread % stand.abreast);

    let mut sums = [[0.0f32; 4]; ROWS];
    let mut step = first + 4 * (thread / stand.abreast);
    while step < end {
        gpu::unroll_by::<1>();
        let weights: [[f32; 4]; 4] = b.load(from_fn(|at| if ALONG_K { (line + at, step) } else { (step + at, line) }));
        let x: [[f32; 4]; ROWS] = a.load(from_fn(|row| (corner.top + row, step)));
        for index in 0..16 * ROWS {
            gpu::unroll();
            let (within, row, column) = (index / 4 / ROWS, index / 4 % ROWS, index % 4);
            let weight = if ALONG_K { weights[column][within] } else { weights[within][column] };
            sums[row][column] = x[row][within].mul_add(weight, sums[row][column]);
        }
        step += 4 * stand.deep;
    }

    // Each run of 32 threads adds up its own sums, and then a thread for each result adds up the runs'.
    let (runs, results) = (stand.threads() / 32, 4 * ROWS * stand.abreast);
    let totals = shared!([f32; Stand::new(ALONG_K).threads() / 32 * 4 * ROWS * Stand::new(ALONG_K).abreast]);
    let sums = sums.as_flattened_mut();
    let held = add_across_lanes(sums, stand.abreast);
    for (index, &sum) in sums[..held].iter().enumerate() {
        gpu::unroll();
        let (lane, copies) = (thread % 32, (32 * held / results).max(1));
        let own = lane / stand.abreast / copies * held + index;
        totals.store(thread / 32 * results + own * stand.abreast + lane % stand.abreast, sum);
    }
    gpu::barrier();
    if thread < results {
        let (own, abreast) = (thread / stand.abreast, thread % stand.abreast);
        let (row, column) = (own / 4, 4 * abreast + own % 4);
        let sum = (0..runs).map(|run| totals.load(run * results + thread)).sum();
        if corner.top + row < plan.m && corner.left + column < plan.n {
            Output { ending: plan.ending, bias, c }.write(corner.batch, corner.top + row, corner.left + column, sum);
        }
    }
}

/// Adds up each of the sums over the lanes that are a multiple of `apart` from one another, in a run of 32.
///
/// At each exchange a lane keeps half of what it has. So the totals end up dealt out in order, and this gives how many
/// each lane has. Where there are more lanes than totals, neighbours have the same.
fn add_across_lanes(sums: &mut [f32], apart: usize) -> usize {
    let exchanges = (32 / apart).ilog2();
    for exchange in 0..exchanges {
        gpu::unroll();
        let (bit, half) = (16 >> exchange, sums.len() >> (exchange + 1));
        let is_upper = gpu::thread_idx().x & bit != 0;
        if half == 0 {
            sums[0] += Group::whole().shuffle_xor(sums[0], bit);
        }
        for index in 0..sums.len() / 2 {
            gpu::unroll();
            if index < half {
                let (lower, upper) = (sums[index], sums[index + half]);
                let (kept, given) = if is_upper { (upper, lower) } else { (lower, upper) };
                sums[index] = kept + Group::whole().shuffle_xor(given, bit);
            }
        }
    }
    (sums.len() >> exchanges).max(1)
}
