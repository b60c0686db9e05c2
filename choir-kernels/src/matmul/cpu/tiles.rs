//! The product by tiles of sums that stay in vector registers.
//!
//! A block takes k a stage at a time. It packs its lines of `b` into panels, which stay in the level 2 cache. Then it
//! takes its lines of `a` a strip at a time, which stays in level 1 while it meets every panel. Both are widened on the
//! way, so one inner loop serves all types and strides.

use super::finish::{Sums, finish};
use super::runs::{Memory, Run};
use super::{CACHE_LINE, lanes, multiply_add};
use crate::float::{Element, with_kind};
use crate::matmul::job::Job;
use crate::matmul::operand::Shape;
use crate::matmul::plan::{Corner, Layout, Plan};
use bytemuck::cast_slice;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use core::array::from_fn;

/// The most that a block has of m and of n, and a stage of k. Together they fill a block's shared memory.
const HEIGHT: usize = 288;
const WIDTH: usize = 96;
const DEPTH: usize = 288;

const MOST_ROWS: usize = 8;
const MOST_COLUMNS: usize = 48;
/// Every tile's rows divide it.
const ROW_STEP: usize = 24;
/// The lines of `b` that are packed together. It divides every tile's columns.
const GROUP: usize = 8;

const PANELS_LEN: usize = WIDTH * DEPTH;
const STRIP_LEN: usize = MOST_ROWS * DEPTH;
const SUMS_LEN: usize = HEIGHT * WIDTH;
const LEN: usize = PANELS_LEN + STRIP_LEN + SUMS_LEN;

/// The sums that are in registers at once.
#[derive(Clone, Copy)]
struct Tile {
    rows: usize,
    columns: usize,
}

impl Tile {
    /// Of 16 registers it takes 12, and of the 32 of NEON and AVX-512 it takes 24.
    fn wide() -> Self {
        match (lanes(), crate::matmul::cpu::has_fma()) {
            (16, _) => Self { rows: 8, columns: 48 },
            (_, true) => Self { rows: 6, columns: 16 },
            (_, false) => Self { rows: 6, columns: 8 },
        }
    }

    /// For the last few columns.
    fn narrow() -> Self {
        Self { columns: lanes().max(GROUP), ..Self::wide() }
    }
}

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
    let (rows, columns) = ((plan.m - corner.top).min(height).min(HEIGHT), (plan.n - corner.left).min(WIDTH));
    let (wide, narrow) = (Tile::wide(), Tile::narrow());
    for index in 0..rows.next_multiple_of(wide.rows) * WIDTH {
        sums.store(index, 0.0);
    }

    let stages = plan.k.div_ceil(DEPTH);
    let full_depth = plan.k.div_ceil(stages.max(1)).next_multiple_of(32);
    let lines_per_tile = wide.rows.div_ceil(columns.div_ceil(wide.columns).max(1));
    for first in (0..plan.k).step_by(full_depth.max(1)) {
        let depth = (plan.k - first).min(full_depth).min(DEPTH);
        let b_lines =
            Lines { layout: plan.b, start: plan.b.index(corner.batch, corner.left, first), count: columns, depth };
        with_kind!(plan.b.kind, T => b_lines.pack(cast_slice::<u16, T>(b), panels));

        for row in (0..rows).step_by(wide.rows) {
            let start = plan.a.index(corner.batch, corner.top + row, first);
            let a_lines = Lines { layout: plan.a, start, count: (rows - row).min(wide.rows), depth };
            with_kind!(plan.a.kind, T => a_lines.stage(cast_slice::<u16, T>(a), strip));

            let (mut column, mut asked) = (0, 0);
            while column < columns {
                // The next strip is asked for a little at a time, and arrives during the arithmetic.
                for line in asked..wide.rows.min(asked + lines_per_tile) {
                    a_lines.prefetch(a, wide.rows + line);
                }
                asked += lines_per_tile;
                let panel = panels.slice(place_in_panels(column)..PANELS_LEN);
                let sums = sums.slice(row * WIDTH + column..SUMS_LEN);
                if columns - column > wide.columns - narrow.columns {
                    add_product(wide, strip, panel, depth, sums);
                    column += wide.columns;
                } else {
                    add_product(narrow, strip, panel, depth, sums);
                    column += narrow.columns;
                }
            }
        }
    }
    finish(Sums { values: sums, rows, columns, pitch: WIDTH }, corner, plan.ending, bias, c);
}

/// Where a line of `b` starts. A panel has the lines of one wide tile side by side.
fn place_in_panels(line: usize) -> usize {
    let columns = Tile::wide().columns;
    line / columns * columns * DEPTH + line % columns
}

fn add_product(tile: Tile, strip: Shared<'_, f32>, panel: Shared<'_, f32>, depth: usize, sums: Shared<'_, f32>) {
    let pitch = Tile::wide().columns;
    let panel = panel.slice(0..(DEPTH - 1) * pitch + tile.columns);
    let sums = sums.slice(0..(tile.rows - 1) * WIDTH + tile.columns);
    let mut held = [0.0f32; MOST_ROWS * MOST_COLUMNS];
    let places = || (0..tile.rows * tile.columns).map(|index| (index, index / tile.columns, index % tile.columns));
    for (index, row, column) in places() {
        gpu::unroll();
        held[index] = sums.load(row * WIDTH + column);
    }
    for step in 0..depth {
        let panel = panel.part(step * pitch, tile.columns);
        let strip = strip.part(step, (tile.rows - 1) * DEPTH + 1);
        for (index, row, column) in places() {
            gpu::unroll();
            held[index] = multiply_add(strip.load(row * DEPTH), panel.load(column), held[index]);
        }
    }
    for (index, row, column) in places() {
        gpu::unroll();
        sums.store(row * WIDTH + column, held[index]);
    }
}

/// One stage of some lines of a side.
#[derive(Clone, Copy)]
struct Lines {
    layout: Layout,
    start: usize,
    count: usize,
    depth: usize,
}

impl Lines {
    /// Where a line starts. Past the end, the last one stands in.
    fn start_of(self, line: usize) -> usize {
        self.start + line.min(self.count - 1) * self.layout.row
    }

    /// Copies the lines to the rows of a strip.
    fn stage<T: Element>(self, elements: &[T], strip: Shared<'_, f32>) {
        if self.layout.is_row_major() {
            for line in 0..self.count {
                let to = strip.part(line * DEPTH, self.depth);
                let run = Run { start: self.start_of(line), stride: 1, len: self.depth };
                run.read(elements, |step, value| to.store(step, value));
            }
            return;
        }
        for step in 0..self.depth {
            for line in 0..Tile::wide().rows {
                gpu::unroll();
                strip.store(line * DEPTH + step, elements.at(self.start_of(line) + step * self.layout.column));
            }
        }
    }

    /// Asks the cache for a line, which may lie past the end.
    fn prefetch(self, halfwords: &[u16], line: usize) {
        if self.layout.is_row_major() {
            let bytes = self.layout.kind.bytes();
            let start = halfwords.as_ptr().wrapping_byte_add((self.start + line * self.layout.row) * bytes);
            for offset in (0..self.depth * bytes + CACHE_LINE / 2).step_by(CACHE_LINE) {
                crate::matmul::cpu::prefetch(start.wrapping_byte_add(offset));
            }
        }
    }

    fn pack<T: Element>(self, elements: &[T], panels: Shared<'_, f32>) {
        let copied = if self.layout.row == 1 { self.count / GROUP } else { 0 };
        if copied > 0 {
            self.copy_groups(elements, panels, copied);
        }
        for group in copied..self.count.div_ceil(GROUP) {
            self.gather_group(elements, panels, group);
        }
    }

    /// Packs the first groups of lines that lie side by side.
    fn copy_groups<T: Element>(self, elements: &[T], panels: Shared<'_, f32>, groups: usize) {
        const STEPS_AHEAD: usize = 8;
        for step in 0..self.depth {
            let from = elements.part(self.start + step * self.layout.column, groups * GROUP);
            let ahead = from.as_ptr().wrapping_add(STEPS_AHEAD * self.layout.column);
            for group in 0..WIDTH / GROUP {
                gpu::unroll();
                let first = group * GROUP;
                if let Some(from) = from.get(first..first + GROUP) {
                    if (first * size_of::<T>()).is_multiple_of(CACHE_LINE) {
                        crate::matmul::cpu::prefetch(ahead.wrapping_add(first));
                    }
                    store_group(panels, first, step, from_fn(|line| from.at(line)));
                }
            }
        }
    }

    fn gather_group<T: Element>(self, elements: &[T], panels: Shared<'_, f32>, group: usize) {
        let span = (self.depth - 1) * self.layout.column + 1;
        let lines: [&[T]; GROUP] = from_fn(|line| elements.part(self.start_of(group * GROUP + line), span));
        for step in 0..self.depth {
            store_group(panels, group * GROUP, step, from_fn(|line| lines[line].at(step * self.layout.column)));
        }
    }
}

fn store_group(panels: Shared<'_, f32>, first: usize, step: usize, values: [f32; GROUP]) {
    let to = panels.part(place_in_panels(first) + step * Tile::wide().columns, GROUP);
    for (line, &value) in values.iter().enumerate() {
        gpu::unroll();
        to.store(line, value);
    }
}
