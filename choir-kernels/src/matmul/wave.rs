//! The product of halves by `gpu::matrix`, for AMD's waves of either size.
//!
//! Each round loads the next stage into registers while it multiplies the one in shared memory.

use super::epilogue::{Output, SumTile};
use super::job::Job;
use super::plan::{Corner, Layout, Plan};
use super::side;
use super::split::{self, Cover, Extent, Launch, Share};
use crate::staging::Matrix;
use crate::tile::{Chunk, can_run};
use bytemuck::{Pod, cast, cast_slice};
use choir_rt::gpu::matrix::Layout::{ColumnMajor, RowMajor};
use choir_rt::gpu::matrix::{A, B, Half, Sums, multiply_tiles};
use choir_rt::gpu::warp;
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::{from_fn, from_mut};
use half::{bf16, f16};

const THREADS: usize = 256;
const SIDE: usize = 128;
const EXTENT: Extent = Extent { rows: SIDE, columns: SIDE, least_depth: 256 };
/// Two waves take every other tile of a row, so the sums leave in bands of this width.
const BAND: usize = 2 * 16;
const ACROSS: usize = SIDE / BAND;
const MOST_DOWN: usize = 4;
/// How much of k a stage holds, so that each thread has two chunks of each side.
const DEPTH: usize = 32;

/// In shared memory each line lies together. Lines, and the groups of 16 that make a tile, are padded to start in
/// different banks. These count halves.
const PITCH: usize = DEPTH + 8;
const GROUP_PITCH: usize = 16 * PITCH + 16;
const SIDE_CHUNKS: usize = SIDE / 16 * GROUP_PITCH / 8;

/// Both sides hold `T`s.
pub fn launch<T: Half + Pod>(on: &impl Queue, job: Job<'_>, fill: usize) -> Result<bool>
where
    wave_product<T>: Kernel,
{
    let kernel = include_kernel!(wave_product<T>);
    if !side::suits(&job, 0) || !can_run(kernel.info(on.device()), on.device(), 0)? {
        return Ok(false);
    }
    let (a, b) = (job.a.halfwords, job.b.halfwords);
    split::launch(on, job, EXTENT, fill, |Launch { grid, bias, c, plan, cover }| {
        kernel.grid(grid).launch(on, a, b, bias, c, plan, cover)
    })?;
    Ok(true)
}

/// The chips without matrix cores are better served by the plain product.
#[kernel(block = THREADS, targets(gfx90a, gfx942, gfx950, gfx11, gfx12), instances(<f16>, <bf16>))]
pub fn wave_product<T: Half + Pod>(a: &[u16], b: &[u16], bias: &[u16], c: Scatter<u16>, plan: Plan, cover: Cover) {
    let share = cover.share(EXTENT, plan.k);
    let memory = shared!([Chunk; 2 * SIDE_CHUNKS]);
    let a = Stage::<T>::new(a, plan.a, plan.m, share.corner.top, share, memory.slice(0..SIDE_CHUNKS));
    let b = Stage::<T>::new(b, plan.b, plan.n, share.corner.left, share, memory.slice(SIDE_CHUNKS..2 * SIDE_CHUNKS));

    // The code for ragged chunks waits for its loads, and in one loop with the other would make that wait too.
    let is_whole = a.from.columns.is_multiple_of(8) && b.from.columns.is_multiple_of(8);
    let sums = if is_whole { add_stages::<T, true>(a, b, share) } else { add_stages::<T, false>(a, b, share) };

    let (own_row, own_column) = own_corner();
    let tile = SumTile::new(memory.cast(), SIDE, BAND, 4);
    for band in 0..ACROSS {
        gpu::unroll_by::<1>();
        // The sums stay in registers only if each index is a constant.
        for index in 0..ACROSS * down() {
            gpu::unroll();
            let (j, i) = (index / down(), index % down());
            if j == band {
                sums[i][j].for_each(|row, column, sum| tile.store(own_row + 16 * i + row, own_column + column, [sum]));
            }
        }
        gpu::barrier();
        let corner = Corner { left: share.corner.left + band * BAND, ..share.corner };
        Output { ending: plan.ending, bias, c }.write_tile(tile, corner, [plan.m, plan.n], THREADS);
        gpu::barrier();
    }
}

/// A wave makes this many rows of tiles.
fn down() -> usize {
    MOST_DOWN * warp::size() / 64
}

/// The row and the column of this wave's first tile.
fn own_corner() -> (usize, usize) {
    (warp::id() / 2 * 16 * down() % SIDE, warp::id() % 2 * 16)
}

fn add_stages<T: Half + Pod, const IS_WHOLE: bool>(
    a: Stage<'_, T>,
    b: Stage<'_, T>,
    share: Share,
) -> [[Sums; ACROSS]; MOST_DOWN] {
    let (own_row, own_column) = own_corner();
    let mut sums = [[Sums::zero(); ACROSS]; MOST_DOWN];
    let mut fetched = [[Chunk::splat(0); 2]; 2];
    for round in 0..(share.end - share.first).div_ceil(DEPTH) + 1 {
        gpu::unroll_by::<1>();
        a.store(fetched[0]);
        b.store(fetched[1]);
        gpu::barrier();
        let first = share.first + round * DEPTH;
        fetched = [a.fetch::<IS_WHOLE>(first), b.fetch::<IS_WHOLE>(first)];
        if round > 0 {
            for step in 0..DEPTH / 16 {
                // A lane of a short wave holds more of each tile, and has no room for two steps' worth.
                if warp::size() == 64 {
                    gpu::unroll()
                } else {
                    gpu::unroll_by::<1>()
                }
                let columns =
                    from_fn(|j| B::load(b.lines.cast(), place(own_column + BAND * j, 16 * step), ColumnMajor(PITCH)));
                for (i, sums) in sums[..down()].iter_mut().enumerate() {
                    gpu::unroll();
                    let row = A::<T>::load(a.lines.cast(), place(own_row + 16 * i, 16 * step), RowMajor(PITCH));
                    multiply_tiles(&[row], &columns, from_mut(sums));
                }
            }
        }
        gpu::barrier();
    }
    sums
}

/// The index of a half in shared memory.
fn place(line: usize, step: usize) -> usize {
    line / 16 * GROUP_PITCH + line % 16 * PITCH + step
}

/// One side's way into shared memory.
#[derive(Clone, Copy)]
struct Stage<'a, T> {
    /// The side as it is stored, as far as the block's part of k goes.
    from: Matrix<'a, T>,
    is_along_k: bool,
    first_line: usize,
    lines: Shared<'a, Chunk>,
}

impl<'a, T: Half + Pod> Stage<'a, T> {
    fn new(
        halfwords: &'a [u16],
        layout: Layout,
        count: usize,
        first_line: usize,
        share: Share,
        lines: Shared<'a, Chunk>,
    ) -> Self {
        let elements = cast_slice(&halfwords[share.batch * layout.batch..]);
        let from = match layout.is_row_major() {
            true => Matrix { elements, rows: count, columns: share.end, stride: layout.row },
            false => Matrix { elements, rows: share.end, columns: count, stride: layout.column },
        };
        Self { from, is_along_k: layout.is_row_major(), first_line, lines }
    }

    /// The line and the step at which one of this thread's two chunks starts. Four threads read 64 bytes together.
    fn own(is_along_k: bool, chunk: usize) -> (usize, usize) {
        let thread = gpu::thread_idx().x;
        match is_along_k {
            true => (thread / 4 + chunk * SIDE / 2, thread % 4 * 8),
            false => ((thread / 64 * 4 + thread % 4) * 8, thread / 4 % 16 * 2 + chunk),
        }
    }

    fn fetch<const IS_WHOLE: bool>(self, first_step: usize) -> [Chunk; 2] {
        let places: [(usize, usize); 2] = from_fn(|chunk| {
            let (line, step) = Self::own(self.is_along_k, chunk);
            let (line, step) = (self.first_line + line, first_step + step);
            if self.is_along_k { (line, step) } else { (step, line) }
        });
        let Matrix { elements, rows, columns, stride } = self.from;
        if !IS_WHOLE {
            return places.map(|(row, column)| cast(self.from.chunk(row, column)));
        }
        // With no ragged chunk, nothing waits for a load until it is stored.
        places.map(|(row, column)| {
            let start = if (row < rows) & (column < columns) { row * stride + column } else { elements.len() };
            let run = elements.get(start..).and_then(<[T]>::first_chunk::<8>);
            run.map_or(Chunk::splat(0), |run| bytemuck::pod_read_unaligned(bytemuck::bytes_of(run)))
        })
    }

    fn store(self, [first, second]: [Chunk; 2]) {
        if self.is_along_k {
            for (index, chunk) in [first, second].into_iter().enumerate() {
                gpu::unroll();
                let (line, step) = Self::own(true, index);
                self.lines.store(place(line, step) / 8, chunk);
            }
            return;
        }
        // The chunks are neighbouring steps, which share a word of each line.
        let (line, step) = Self::own(false, 0);
        for within in 0..8 {
            gpu::unroll();
            let (earlier, later) = (first[within / 2], second[within / 2]);
            let word =
                if within % 2 == 0 { earlier & 0xffff | later << 16 } else { earlier >> 16 | later & 0xffff_0000 };
            self.lines.cast().store((place(line, step) + within * PITCH) / 2, word);
        }
    }
}
