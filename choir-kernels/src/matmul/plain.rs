//! A product in ordinary arithmetic, for any GPU, types, strides and alignment.

use super::epilogue::{Output, SumTile};
use super::job::Job;
use super::plan::{Corner, Plan};
use super::quads::{Quad, Quads};
use super::split::{self, Cover, Extent, Launch};
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use core::array::from_fn;

/// The threads stand in a square, and each has 4×4 of a square of sums with this side.
const SIDE: usize = 64;
const ABREAST: usize = SIDE / 4;
const THREADS: usize = ABREAST * ABREAST;
/// How much of k a stage holds, so that each thread fetches one quad for each `SIDE` lines.
const DEPTH: usize = 16;

const fn extent(squares: usize) -> Extent {
    Extent { rows: squares * SIDE, columns: squares * SIDE, least_depth: 128 }
}

pub fn launch(on: &impl Queue, job: Job<'_>, fill: usize) -> Result<()> {
    let (a, b) = (job.a.halfwords, job.b.halfwords);
    split::launch(on, job, extent(1), fill, |Launch { grid, bias, c, plan, cover }| {
        include_kernel!(plain_product).grid(grid).launch(on, a, b, bias, c, plan, cover)
    })
}

pub fn launch_large(on: &impl Queue, job: Job<'_>, fill: usize) -> Result<()> {
    let (a, b) = (job.a.halfwords, job.b.halfwords);
    split::launch(on, job, extent(2), fill, |Launch { grid, bias, c, plan, cover }| {
        include_kernel!(large_plain_product).grid(grid).launch(on, a, b, bias, c, plan, cover)
    })
}

/// Without `min_blocks`, `ptxas` would spill to fit a third block.
#[kernel(block = THREADS, min_blocks = 2, targets(nvidia, amd))]
fn plain_product(a: &[u16], b: &[u16], bias: &[u16], c: Scatter<u16>, plan: Plan, cover: Cover) {
    multiply::<1>(a, b, bias, c, plan, cover);
}

#[kernel(block = THREADS, min_blocks = 1, targets(nvidia, amd))]
fn large_plain_product(a: &[u16], b: &[u16], bias: &[u16], c: Scatter<u16>, plan: Plan, cover: Cover) {
    multiply::<2>(a, b, bias, c, plan, cover);
}

/// A block makes `SQUARES × SQUARES` squares.
fn multiply<const SQUARES: usize>(a: &[u16], b: &[u16], bias: &[u16], c: Scatter<'_, u16>, plan: Plan, cover: Cover) {
    let share = cover.share(extent(SQUARES), plan.k);
    let Corner { top, left, .. } = share.corner;
    let memory = shared!([f32; SIDE * SIDE]);
    let len = SQUARES * SIDE * DEPTH;
    let a = Stage::<SQUARES> {
        from: Quads::in_order(a, plan.a, share.batch, plan.m, share.end),
        is_along_k: plan.a.is_row_major(),
        first_line: top,
        tile: memory.slice(0..len),
    };
    let b = Stage::<SQUARES> {
        from: Quads::in_order(b, plan.b, share.batch, plan.n, share.end),
        is_along_k: plan.b.is_row_major(),
        first_line: left,
        tile: memory.slice(len..2 * len),
    };

    let (y, x) = (gpu::thread_idx().x / ABREAST, gpu::thread_idx().x % ABREAST);
    let mut sums = [[[[0.0f32; 4]; 4]; SQUARES]; SQUARES];
    let mut fetched = [[[0.0; 4]; SQUARES]; 2];
    // Each round fetches one stage while it multiplies the one before.
    for round in 0..(share.end - share.first).div_ceil(DEPTH) + 1 {
        gpu::unroll_by::<1>();
        gpu::barrier();
        a.store(fetched[0]);
        b.store(fetched[1]);
        gpu::barrier();
        let first = share.first + round * DEPTH;
        fetched = [a.fetch(first), b.fetch(first)];
        if round == 0 {
            continue;
        }
        for step in 0..DEPTH {
            gpu::unroll_by::<4>();
            add_outer_product(&mut sums, a.quads(step, y), b.quads(step, x));
        }
    }

    let tile = SumTile::new(memory, SIDE, SIDE, 0);
    for square in 0..SQUARES * SQUARES {
        gpu::unroll_by::<1>();
        gpu::barrier();
        // The sums stay in registers only if each index is a constant.
        for (index, sums) in sums.as_flattened().iter().enumerate() {
            gpu::unroll();
            for (row, &sums) in sums.iter().enumerate() {
                gpu::unroll();
                if index == square {
                    tile.store(4 * y + row, 4 * x, Quad::new(sums));
                }
            }
        }
        gpu::barrier();
        let corner =
            Corner { top: top + square / SQUARES * SIDE, left: left + square % SQUARES * SIDE, ..share.corner };
        Output { ending: plan.ending, bias, c }.write_tile(tile, corner, [plan.m, plan.n], THREADS);
    }
}

fn add_outer_product<const SQUARES: usize>(
    sums: &mut [[[[f32; 4]; 4]; SQUARES]; SQUARES],
    a: [Quad; SQUARES],
    b: [Quad; SQUARES],
) {
    for index in 0..SQUARES * SQUARES * 16 {
        gpu::unroll();
        let (down, across, row, column) = (index / 16 / SQUARES, index / 16 % SQUARES, index / 4 % 4, index % 4);
        let sum = &mut sums[down][across][row][column];
        *sum = a[down][row].mul_add(b[across][column], *sum);
    }
}

/// One side's way into shared memory, where its lines lie side by side.
#[derive(Clone, Copy)]
struct Stage<'a, const SQUARES: usize> {
    from: Quads<'a>,
    is_along_k: bool,
    first_line: usize,
    tile: Shared<'a, f32>,
}

impl<const SQUARES: usize> Stage<'_, SQUARES> {
    /// The line and the step at which this thread's quad of a square starts.
    fn place(is_along_k: bool, square: usize) -> (usize, usize) {
        let thread = gpu::thread_idx().x;
        let (line, step) =
            if is_along_k { (thread / 4, thread % 4 * 4) } else { (thread % ABREAST * 4, thread / ABREAST) };
        (square * SIDE + line, step)
    }

    /// The index of the quad of lines `4 * quad..` at a step. Quads trade places, so that no transposing store has a conflict.
    fn index(step: usize, quad: usize) -> usize {
        step * SQUARES * ABREAST + quad / ABREAST * ABREAST + ((quad % ABREAST) ^ (step / 4 % 4 * 2))
    }

    fn fetch(self, first_step: usize) -> [[f32; 4]; SQUARES] {
        self.from.load(from_fn(|square| {
            let (line, step) = Self::place(self.is_along_k, square);
            let (line, step) = (self.first_line + line, first_step + step);
            if self.is_along_k { (line, step) } else { (step, line) }
        }))
    }

    fn store(self, quads: [[f32; 4]; SQUARES]) {
        for (square, &quad) in quads.iter().enumerate() {
            gpu::unroll();
            if self.is_along_k {
                let (line, step) = Self::place(true, square);
                for (lane, &value) in quad.iter().enumerate() {
                    gpu::unroll();
                    self.tile.store(4 * (Self::index(step, line / 4) + lane * SQUARES * ABREAST) + line % 4, value);
                }
            } else {
                let (line, step) = Self::place(false, square);
                self.tile.cast().store(Self::index(step, line / 4), Quad::new(quad));
            }
        }
    }

    fn quads(self, step: usize, own: usize) -> [Quad; SQUARES] {
        from_fn(|square| self.tile.cast().load(Self::index(step, own) + square * ABREAST))
    }
}
