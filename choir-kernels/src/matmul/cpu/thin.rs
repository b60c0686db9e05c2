//! The product of a few rows by a large matrix, which is read once, where it lies and in its own order.

use super::finish::{Sums, finish};
use super::runs::{Memory, Run};
use super::{lanes, multiply_add};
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

/// The lines of `b` whose dot products are taken together, and the most partial sums that each has.
const LINES: usize = 4;
const MOST_LANES: usize = 16;
/// The elements of a line that one round takes.
const RUN: usize = 16;
const LEN: usize = STAGED_LEN + LINES * MOST_LANES + SUMS_LEN;

pub fn launch(on: impl Queue, job: Job<'_>) -> Result<bool> {
    let b = job.b.shape;
    if job.m() > MOST_ROWS || !b.is_row_major() && b.rows.stride != 1 {
        return Ok(false);
    }
    let threads = on.device().properties().multiprocessors.div_ceil(job.batches());
    // Whole lines share out finely. Lines that lie side by side need wide blocks, for long runs of memory.
    let lines_in = |bytes: usize| bytes.div_ceil(job.k().max(1) * b.kind.bytes());
    let (wanted, least, most) =
        if b.is_row_major() { (4 * threads, lines_in(48 << 10), lines_in(1 << 20)) } else { (threads, 64, SUMS_LEN) };
    let most = most.next_multiple_of(RUN).min(SUMS_LEN / job.m() / RUN * RUN);
    let blocks = job.n().div_ceil(most).next_multiple_of(wanted);
    let width = job.n().div_ceil(blocks).max(least).min(job.n()).next_multiple_of(RUN).min(most);
    let kernel = include_kernel!(thin_product).grid((job.n().div_ceil(width), job.batches()));
    let (plan, bias) = (job.plan(), job.bias_view()?);
    kernel.launch(on, job.a.halfwords, job.b.halfwords, bias, job.c.halfwords, plan, width, LEN)?;
    Ok(true)
}

#[kernel(block = 1, targets(cpu))]
fn thin_product(a: &[u16], b: &[u16], bias: &[u16], c: Scatter<u16>, plan: Plan, width: usize, memory: Shared<f32>) {
    let corner = Corner { batch: gpu::block_idx().y, top: 0, left: gpu::block_idx().x * width };
    let values = memory.part(LEN - SUMS_LEN, plan.m * width);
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
            with_kind!(plan.a.kind, T => run.copy(cast_slice::<u16, T>(a), to));
        }
        let start = plan.b.index(corner.batch, corner.left, first);
        with_kind!(plan.b.kind, T => add_stage(staged, &cast_slice::<u16, T>(b)[start..], plan.b, sums));
    }
    finish(sums, corner, plan.ending, bias, c);
}

/// One stage of the rows of `a`, which is followed by room for partial sums.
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
        return add_dots(staged, b, layout.row, sums);
    }
    const STEPS: usize = 8;
    let whole = staged.depth / STEPS * STEPS;
    for step in (0..whole).step_by(STEPS) {
        add_steps::<T, STEPS>(staged, b, layout.column, step, sums);
    }
    for step in whole..staged.depth {
        add_steps::<T, 1>(staged, b, layout.column, step, sums);
    }
}

/// Adds the stage, where the elements of each line of `b` lie together.
///
/// The lines that are taken together are far apart. Each is then followed by the next round's, and the hardware fetches
/// ahead in several streams. Neighbouring lines would confuse it, and halve the speed of the main memory.
#[inline(never)]
fn add_dots<T: Element>(staged: Staged<'_>, b: &[T], stride: usize, sums: Sums<'_>) {
    let Sums { values, rows, columns, pitch } = sums;
    let Staged { values: memory, pitch: staged_pitch, depth } = staged;
    let partial = memory.part(STAGED_LEN, LINES * MOST_LANES);
    let apart = columns.div_ceil(LINES);
    for first in 0..apart {
        // Past the end, the last line stands in.
        let lines: [&[T]; LINES] = from_fn(|line| b.part((first + line * apart).min(columns - 1) * stride, depth));
        for row in 0..rows {
            let (x, to) = (memory.part(row * staged_pitch, depth), values.part(row * pitch, columns));
            multiply_runs(x, lines, partial);
            for (line, elements) in lines.iter().enumerate() {
                gpu::unroll();
                let mut sum = total(partial.part(line * MOST_LANES, lanes()));
                for step in depth / RUN * RUN..depth {
                    gpu::unroll_by::<1>();
                    sum = multiply_add(x.load(step), elements.at(step), sum);
                }
                let column = first + line * apart;
                if column < columns {
                    to.store(column, to.load(column) + sum);
                }
            }
        }
    }
}

/// Stores a vector of sums for each line, of its products with the whole runs of `x`.
#[inline(never)]
fn multiply_runs<T: Element>(x: Shared<'_, f32>, lines: [&[T]; LINES], partial: Shared<'_, f32>) {
    const AHEAD: usize = 512;
    let (x, partial) = (x.cast::<[f32; RUN]>(), partial.slice(0..LINES * MOST_LANES));
    let lines = lines.map(|line| &line.as_chunks::<RUN>().0[..x.len()]);
    // Two vectors for each line hide the latency of an addition.
    let held = (2 * lanes()).min(RUN);
    let mut sums = [[0.0f32; RUN]; LINES];
    for run in 0..x.len() {
        for (line, runs) in lines.iter().enumerate() {
            gpu::unroll();
            let elements = &runs[run];
            gpu::prefetch(elements.as_ptr().wrapping_byte_add(AHEAD));
            for (lane, element) in elements.iter().enumerate() {
                gpu::unroll();
                let sum = &mut sums[line][lane % held];
                *sum = multiply_add(x.row(run).load(lane), element.widen(), *sum);
            }
        }
    }
    for index in 0..LINES * lanes() {
        gpu::unroll();
        let (line, lane) = (index / lanes(), index % lanes());
        let sum = if held > lanes() { sums[line][lane] + sums[line][lane + lanes()] } else { sums[line][lane] };
        partial.store(line * MOST_LANES + lane, sum);
    }
}

/// The sum of a vector's lanes, as a tree.
fn total(vector: Shared<'_, f32>) -> f32 {
    let mut quad: [f32; 4] = from_fn(|lane| vector.load(lane));
    for first in (4..lanes()).step_by(4) {
        gpu::unroll();
        quad = from_fn(|lane| quad[lane] + vector.load(first + lane));
    }
    (quad[0] + quad[2]) + (quad[1] + quad[3])
}

/// Adds `STEPS` steps along k, where the lines of `b` lie side by side.
#[inline(never)]
fn add_steps<T: Element, const STEPS: usize>(staged: Staged<'_>, b: &[T], stride: usize, first: usize, sums: Sums<'_>) {
    let Sums { values, rows, columns, pitch } = sums;
    let runs: [&[T]; STEPS] = from_fn(|step| b.part((first + step) * stride, columns));
    for row in 0..rows {
        let x: [f32; STEPS] = from_fn(|step| staged.row(row).load(first + step));
        let to = values.part(row * pitch, columns);
        for column in 0..columns {
            let mut sum = to.load(column);
            for step in 0..STEPS {
                gpu::unroll();
                sum = multiply_add(x[step], runs[step].at(column), sum);
            }
            to.store(column, sum);
        }
    }
}
