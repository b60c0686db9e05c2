//! The product of halves by `gpu::matrix`, for AMD's waves of either size.

use super::epilogue::{Output, SumTile};
use super::job::Job;
use super::plan::{Corner, Layout, Plan};
use super::side;
use super::split::{self, Cover, Extent, Launch, Share};
use crate::staging::{Lines, Matrix, THREADS};
use crate::tile::{Chunk, can_run};
use bytemuck::{Pod, cast_slice};
use choir_rt::gpu::matrix::{Half, Sums, multiply_tiles};
use choir_rt::gpu::warp;
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use half::{bf16, f16};

/// The tiles of 16×16 that a wave makes.
const DOWN: usize = 2;
const ACROSS: usize = 4;
/// Two waves take every other tile of a row, so the sums leave in bands of this width.
const BAND: usize = 2 * 16;
/// How much of k is in shared memory at a time.
const DEPTH: usize = 32;

const fn extent(warp_size: usize) -> Extent {
    Extent { rows: THREADS / warp_size / 2 * 16 * DOWN, columns: ACROSS * BAND, least_depth: 256 }
}

/// Both sides hold `T`s.
pub fn launch<T: Half + Pod>(on: &impl Queue, job: Job<'_>, fill: usize) -> Result<bool>
where
    wave_product<T>: Kernel,
{
    let kernel = include_kernel!(wave_product<T>);
    if !side::suits(&job, 0) || !can_run(kernel.info(on.device()), on.device(), 0)? {
        return Ok(false);
    }
    let (a, b, extent) = (job.a.halfwords, job.b.halfwords, extent(on.device().properties().warp_size));
    split::launch(on, job, extent, fill, |Launch { grid, bias, c, plan, cover }| {
        kernel.grid(grid).launch(on, a, b, bias, c, plan, cover)
    })?;
    Ok(true)
}

/// The chips without matrix cores are better served by the plain product.
#[kernel(block = THREADS, targets(gfx90a, gfx942, gfx950, gfx11, gfx12), instances(<f16>, <bf16>))]
pub fn wave_product<T: Half + Pod>(a: &[u16], b: &[u16], bias: &[u16], c: Scatter<u16>, plan: Plan, cover: Cover) {
    let Extent { rows, columns, .. } = extent(warp::size());
    let share = cover.share(extent(warp::size()), plan.k);
    let Corner { top, left, .. } = share.corner;
    let (a, b) = (matrix::<T>(a, plan.a, plan.m, share), matrix::<T>(b, plan.b, plan.n, share));

    let memory = shared!([Chunk; Lines::chunks(extent(32).rows + extent(32).columns, DEPTH)]);
    let b_lines = Lines::new(memory, 0, columns, DEPTH);
    let a_lines = Lines::new(memory, Lines::chunks(columns, DEPTH), rows, DEPTH);
    let (own_row, own_column) = (warp::id() / 2 * 16 * DOWN, warp::id() % 2 * 16);
    let mut sums = [[Sums::zero(); ACROSS]; DOWN];
    for stage in 0..(share.end - share.first).div_ceil(DEPTH) {
        let step = share.first + stage * DEPTH;
        let copy = |lines: Lines<'_>, from, layout: Layout, line| {
            if layout.is_row_major() {
                lines.copy_rows(from, (line, step))
            } else {
                lines.copy_columns(from, (step, line))
            }
        };
        copy(a_lines, a, plan.a, top);
        copy(b_lines, b, plan.b, left);
        gpu::barrier();
        for step in 0..DEPTH / 16 {
            gpu::unroll();
            let a = from_fn(|i| a_lines.as_a::<T>(own_row + 16 * i, 16 * step));
            multiply_tiles(&a, &from_fn(|j| b_lines.as_b(own_column + BAND * j, 16 * step)), &mut sums);
        }
        gpu::barrier();
    }

    let tile = SumTile::new(memory.cast(), rows, BAND, 4);
    for band in 0..ACROSS {
        gpu::unroll_by::<1>();
        // The sums stay in registers only if each index is a constant.
        for (index, sums) in sums.as_flattened().iter().enumerate() {
            gpu::unroll();
            if index % ACROSS == band {
                sums.for_each(|row, column, sum| {
                    tile.store(own_row + index / ACROSS * 16 + row, own_column + column, [sum])
                });
            }
        }
        gpu::barrier();
        let corner = Corner { left: left + band * BAND, ..share.corner };
        Output { ending: plan.ending, bias, c }.write_tile(tile, corner, [plan.m, plan.n], THREADS);
        gpu::barrier();
    }
}

/// A side as it is stored, as far as the block's part of k goes.
fn matrix<T: Pod>(halfwords: &[u16], layout: Layout, lines: usize, share: Share) -> Matrix<'_, T> {
    let elements = cast_slice(&halfwords[share.batch * layout.batch..]);
    if layout.is_row_major() {
        Matrix { elements, rows: lines, columns: share.end, stride: layout.row }
    } else {
        Matrix { elements, rows: share.end, columns: lines, stride: layout.column }
    }
}
