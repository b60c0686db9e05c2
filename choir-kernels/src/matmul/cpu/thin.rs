//! The product of a few rows by a large matrix, which is read once, where it lies and in its own order.

use super::finish::{Sums, finish};
use super::runs::{Memory, Run};
use super::{CACHE_LINE, lanes, multiply_add};
use crate::float::{Element, with_kind};
use crate::matmul::job::Job;
use crate::matmul::plan::{Corner, Layout, Plan};
use bytemuck::cast_slice;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use core::array::from_fn;

/// With more rows than this, tiles are quicker.
const MOST_ROWS: usize = 6;
/// The elements of `a` that are widened at a time, and the sums of a block. Either fits the level 1 cache.
const STAGED_LEN: usize = 6144;
const SUMS_LEN: usize = 4096;

/// The independent vectors of sums in a dot product.
const CHAINS: usize = 4;
const MOST_LANES: usize = 16;
/// How far ahead of its use the large matrix is asked for, in bytes.
const AHEAD: usize = 2048;

pub fn launch(on: impl Queue, job: Job<'_>) -> Result<bool> {
    let b = job.b.shape;
    if job.m() > MOST_ROWS || !b.is_row_major() && b.rows.stride != 1 {
        return Ok(false);
    }
    let threads = on.device().properties().multiprocessors.div_ceil(job.batches());
    // Whole lines share out finely. Lines that lie side by side need wide blocks, for long runs of memory.
    let (wanted, least) = if b.is_row_major() { (8 * threads, (8192 / job.k().max(1)).max(1)) } else { (threads, 64) };
    let most = SUMS_LEN / job.m() / 16 * 16;
    let blocks = job.n().div_ceil(most).next_multiple_of(wanted);
    let width = job.n().div_ceil(blocks).max(least).next_multiple_of(16).min(most);
    let kernel = include_kernel!(thin_product).grid((job.n().div_ceil(width), job.batches()));
    let (plan, bias) = (job.plan(), job.bias_view()?);
    kernel.launch(on, job.a.halfwords, job.b.halfwords, bias, job.c.halfwords, plan, width, STAGED_LEN + SUMS_LEN)?;
    Ok(true)
}

#[kernel(block = 1, targets(cpu))]
fn thin_product(a: &[u16], b: &[u16], bias: &[u16], c: Scatter<u16>, plan: Plan, width: usize, memory: Shared<f32>) {
    let corner = Corner { batch: gpu::block_idx().y, top: 0, left: gpu::block_idx().x * width };
    let values = memory.part(STAGED_LEN, plan.m * width);
    let sums = Sums { values, rows: plan.m, columns: (plan.n - corner.left).min(width), pitch: width };
    for index in 0..values.len() {
        values.store(index, 0.0);
    }

    let pitch = STAGED_LEN / plan.m / 64 * 64;
    for first in (0..plan.k).step_by(pitch) {
        let staged = Staged { values: memory, pitch, depth: (plan.k - first).min(pitch) };
        for row in 0..plan.m {
            let run = Run { start: plan.a.index(corner.batch, row, first), stride: plan.a.column, len: staged.depth };
            let to = staged.row(row);
            with_kind!(plan.a.kind, T => run.read(cast_slice::<u16, T>(a), |step, value| to.store(step, value)));
        }
        let start = plan.b.index(corner.batch, corner.left, first);
        with_kind!(plan.b.kind, T => add_stage(staged, &cast_slice::<u16, T>(b)[start..], plan.b, sums));
    }
    finish(sums, corner, plan.ending, bias, c);
}

/// One stage of the rows of `a`.
#[derive(Clone, Copy)]
struct Staged<'a> {
    values: Shared<'a, f32>,
    pitch: usize,
    depth: usize,
}

impl<'a> Staged<'a> {
    fn row(self, row: usize) -> Shared<'a, f32> {
        self.values.part(row * self.pitch, self.depth)
    }
}

fn add_stage<T: Element>(staged: Staged<'_>, b: &[T], layout: Layout, sums: Sums<'_>) {
    if layout.is_row_major() {
        for column in 0..sums.columns {
            let line = b.part(column * layout.row, staged.depth);
            for row in 0..sums.rows {
                let index = row * sums.pitch + column;
                sums.values.store(index, sums.values.load(index) + dot(staged.row(row), line));
            }
        }
        return;
    }
    const STEPS: usize = 8;
    let whole = staged.depth / STEPS * STEPS;
    for step in (0..whole).step_by(STEPS) {
        add_steps::<T, STEPS>(staged, b, layout, step, sums);
    }
    for step in whole..staged.depth {
        add_steps::<T, 1>(staged, b, layout, step, sums);
    }
}

fn dot<T: Element>(x: Shared<'_, f32>, line: &[T]) -> f32 {
    let mut sums = [0.0f32; CHAINS * MOST_LANES];
    let add_run = |sums: &mut [f32; CHAINS * MOST_LANES], first: usize, len: usize| {
        let (x, line) = (x.part(first, len), line.part(first, len));
        for index in 0..len {
            gpu::unroll();
            if (index * size_of::<T>()).is_multiple_of(CACHE_LINE) {
                crate::matmul::cpu::prefetch(line.as_ptr().wrapping_add(index).wrapping_byte_add(AHEAD));
            }
            sums[index] = multiply_add(x.load(index), line.at(index), sums[index]);
        }
    };
    let fold = |sums: &mut [f32; CHAINS * MOST_LANES], half: usize| {
        for index in 0..half {
            gpu::unroll();
            sums[index] += sums[index + half];
        }
    };

    let (long, short) = (CHAINS * lanes(), lanes());
    for run in 0..line.len() / long {
        add_run(&mut sums, run * long, long);
    }
    fold(&mut sums, 2 * short);
    fold(&mut sums, short);
    for run in line.len() / long * CHAINS..line.len() / short {
        add_run(&mut sums, run * short, short);
    }
    for half in [8, 4, 2, 1] {
        gpu::unroll();
        if half < short {
            fold(&mut sums, half);
        }
    }
    (line.len() / short * short..line.len())
        .fold(sums[0], |sum, index| multiply_add(x.load(index), line.at(index), sum))
}

/// Adds `STEPS` steps along k, where the lines of `b` lie side by side.
fn add_steps<T: Element, const STEPS: usize>(
    staged: Staged<'_>,
    b: &[T],
    layout: Layout,
    first: usize,
    sums: Sums<'_>,
) {
    let runs: [&[T]; STEPS] = from_fn(|step| b.part((first + step) * layout.column, sums.columns));
    for row in 0..sums.rows {
        let x: [f32; STEPS] = from_fn(|step| staged.row(row).load(first + step));
        let to = sums.values.part(row * sums.pitch, sums.columns);
        for column in 0..sums.columns {
            let mut sum = to.load(column);
            for step in 0..STEPS {
                gpu::unroll();
                sum = multiply_add(x[step], runs[step].at(column), sum);
            }
            to.store(column, sum);
        }
    }
}
