//! The product by tiles of sums that stay in vector registers.
//!
//! A block takes k a stage at a time. It packs its lines of `b` into panels, which stay in the level 2 cache. Then it
//! takes its lines of `a` a strip at a time, which stays in level 1 while it meets every panel. Both are widened on the
//! way, so one inner loop serves all types and strides.

mod packing;
mod registers;

use super::finish::{Sums, finish};
use super::runs::Memory;
use crate::float::{Kind, with_kind};
use crate::matmul::job::Job;
use crate::matmul::operand::Shape;
use crate::matmul::plan::{Corner, Plan};
use bytemuck::cast_slice;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use packing::Lines;
use registers::{MOST_ROWS, Stage, Tile};

/// The most that a block has of m and of n, and a stage of k. Together they fill a block's shared memory.
const HEIGHT: usize = 288;
const WIDTH: usize = 96;
const DEPTH: usize = 288;
/// Every tile's rows divide it.
const ROW_STEP: usize = 24;

const PANELS_LEN: usize = WIDTH * DEPTH;
const STRIP_LEN: usize = MOST_ROWS * DEPTH;
const SUMS_LEN: usize = HEIGHT * WIDTH;
const LEN: usize = PANELS_LEN + STRIP_LEN + SUMS_LEN;

/// Whether the product of the transposes is quicker, by a count of what is packed and of the padding of tiles.
pub fn gains_by_swapping(job: &Job<'_>) -> bool {
    // In the time of one lane of a multiplication.
    const COPY: f32 = 4.0;
    const GATHER: f32 = 14.0;
    let cost = |a: Shape, b: Shape| {
        let (m, n) = (a.rows.size, b.rows.size);
        let for_strips = if a.is_row_major() { COPY } else { 2.0 * GATHER } * n.div_ceil(WIDTH) as f32 * m as f32;
        let for_panels = if b.rows.stride == 1 { COPY } else { GATHER } * m.div_ceil(HEIGHT) as f32 * n as f32;
        m.next_multiple_of(6) as f32 * n.next_multiple_of(16) as f32 + for_strips + for_panels
    };
    cost(job.b.shape, job.a.shape) < cost(job.a.shape, job.b.shape)
}

pub fn launch(on: impl Queue, job: Job<'_>) -> Result<()> {
    let across = job.n().div_ceil(WIDTH);
    let height = best_height(job.m(), across * job.batches(), on.device().properties().multiprocessors);
    let kernel = include_kernel!(tiled_product).grid((across, job.m().div_ceil(height), job.batches()));
    let (plan, bias) = (job.plan(), job.bias_view()?);
    kernel.launch(on, job.a.halfwords, job.b.halfwords, bias, job.c.halfwords, plan, height, LEN)
}

/// Tall blocks pack less, and short ones keep more threads busy.
fn best_height(m: usize, blocks_abreast: usize, threads: usize) -> usize {
    /// Packing takes about as long as this many rows.
    const PACKING: usize = 12;
    let time = |&height: &usize| (m.div_ceil(height) * blocks_abreast).div_ceil(threads) * (height.min(m) + PACKING);
    (ROW_STEP..=HEIGHT).step_by(ROW_STEP).min_by_key(time).unwrap_or(HEIGHT)
}

#[kernel(block = 1, targets(cpu))]
fn tiled_product(a: &[u16], b: &[u16], bias: &[u16], c: Scatter<u16>, plan: Plan, height: usize, memory: Shared<f32>) {
    let (panels, strip) = (memory.part(0, PANELS_LEN), memory.part(PANELS_LEN, STRIP_LEN));
    let sums = memory.part(PANELS_LEN + STRIP_LEN, SUMS_LEN);
    let block = gpu::block_idx();
    let corner = Corner { batch: block.z, top: block.y * height, left: block.x * WIDTH };
    let (rows, columns) = ((plan.m - corner.top).min(height), (plan.n - corner.left).min(WIDTH));
    if plan.k == 0 {
        (0..rows * WIDTH).for_each(|index| sums.store(index, 0.0));
    }

    let strip_rows = Tile::wide().rows;
    let needs_no_staging = matches!(plan.a.kind, Kind::F32) && plan.a.is_row_major();
    let full_depth = plan.k.div_ceil(plan.k.div_ceil(DEPTH).max(1)).max(1).next_multiple_of(32);
    for first in (0..plan.k).step_by(full_depth) {
        let depth = (plan.k - first).min(full_depth);
        let start = plan.b.index(corner.batch, corner.left, first);
        let b_lines = Lines { layout: plan.b, start, count: columns, depth };
        with_kind!(plan.b.kind, T => b_lines.pack(cast_slice::<u16, T>(b), panels));

        let stage = Stage { panels, columns, depth, is_first: first == 0 };
        for row in (0..rows).step_by(strip_rows) {
            let start = plan.a.index(corner.batch, corner.top + row, first);
            let a_lines = Lines { layout: plan.a, start, count: (rows - row).min(strip_rows), depth };
            let (sums, next) = (sums.slice(row * WIDTH..SUMS_LEN), a_lines.bytes_from(a, strip_rows));
            if needs_no_staging && a_lines.count == strip_rows {
                stage.add_strip(&cast_slice::<u16, f32>(a)[start..], plan.a.row, sums, next);
            } else {
                with_kind!(plan.a.kind, T => a_lines.stage(cast_slice::<u16, T>(a), strip));
                stage.add_strip(strip, DEPTH, sums, next);
            }
        }
    }
    finish(Sums { values: sums, rows, columns, pitch: WIDTH }, corner, plan.ending, bias, c);
}
