//! The product of halves by `gpu::matrix`, for AMD's waves of either size.

use super::{MatmulElement, Product};
use crate::staging::{Lines, Matrix, THREADS};
use crate::tile::{Chunk, can_run, place_of};
use choir_rt::gpu::matrix::{Half, Sums, multiply_tiles};
use choir_rt::gpu::warp;
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use core::array::from_fn;
use half::{bf16, f16};

/// The tiles of 16×16 that a wave makes. Two waves lie side by side.
const DOWN: usize = 2;
const ACROSS: usize = 4;
const COLUMNS: usize = 2 * 16 * ACROSS;
/// How much of k is in shared memory at a time.
const DEPTH: usize = 32;

/// The rows that a block makes.
const fn rows(warp_size: usize) -> usize {
    THREADS / warp_size / 2 * 16 * DOWN
}

pub fn launch<T: Half + MatmulElement>(on: impl Queue, product: &mut Product<'_, T>) -> Result<bool>
where
    wave_product<T>: Kernel,
{
    let kernel = include_kernel!(wave_product<T>);
    let Some(sizes) = product.short_sizes() else { return Ok(false) };
    if !can_run(kernel.info(on.device()), on.device(), 0)? {
        return Ok(false);
    }
    let kernel = kernel.grid(product.tiles(rows(on.device().properties().warp_size), COLUMNS));
    kernel.launch(on, product.a, product.b, product.c, sizes).map(|()| true)
}

#[kernel(block = THREADS, targets(amd), instances(<f16>, <bf16>))]
pub fn wave_product<T: Half + MatmulElement>(a: &[T], b: &[T], c: Scatter<T>, sizes: [u32; 3]) {
    let ([m, n, k], rows) = (sizes, rows(warp::size()));
    let place = place_of(gpu::block_idx().x as u32, m.div_ceil(rows as u32), n.div_ceil(COLUMNS as u32));
    let (top, left) = (place.0 as usize * rows, place.1 as usize * COLUMNS);
    let (m, n, k) = (m as usize, n as usize, k as usize);
    let a = Matrix { elements: a, rows: m, columns: k, stride: k };
    let b = Matrix { elements: b, rows: k, columns: n, stride: n };

    let memory = shared!([Chunk; Lines::chunks(COLUMNS + self::rows(32), DEPTH)]);
    let b_lines = Lines::new(memory, 0, COLUMNS, DEPTH);
    let a_lines = Lines::new(memory, Lines::chunks(COLUMNS, DEPTH), rows, DEPTH);
    let (own_row, own_column) = (warp::id() / 2 * 16 * DOWN, warp::id() % 2 * 16 * ACROSS);
    let mut sums = [[Sums::zero(); ACROSS]; DOWN];
    for stage in 0..k.div_ceil(DEPTH) {
        a_lines.copy_rows(a, (top, stage * DEPTH));
        b_lines.copy_columns(b, (stage * DEPTH, left));
        gpu::barrier();
        for step in 0..DEPTH / 16 {
            gpu::unroll();
            let a = from_fn(|i| a_lines.as_a::<T>(own_row + 16 * i, 16 * step));
            multiply_tiles(&a, &from_fn(|j| b_lines.as_b(own_column + 16 * j, 16 * step)), &mut sums);
        }
        gpu::barrier();
    }
    for (index, tile) in sums.as_flattened().iter().enumerate() {
        gpu::unroll();
        let (top, left) = (top + own_row + index / ACROSS * 16, left + own_column + index % ACROSS * 16);
        tile.for_each(|row, column, sum| {
            if top + row < m && left + column < n {
                c.store((top + row) * n + left + column, <T as super::sealed::Element>::round(sum));
            }
        });
    }
}
