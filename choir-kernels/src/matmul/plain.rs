//! A product in ordinary arithmetic, for any device, size and alignment.

use super::{MatmulElement, Product};
use choir_rt::prelude::*;
use choir_rt::{Kernel, Queue, Result};
use half::{bf16, f16};

/// A block has `SIDE × SIDE` threads, and takes `SIDE` steps along k at a time.
const SIDE: usize = 16;
/// A thread has `PART × PART` sums.
const PART: usize = 4;
const TILE: usize = SIDE * PART;

pub fn launch<T: MatmulElement>(on: impl Queue, product: &mut Product<'_, T>) -> Result<bool>
where
    plain_product<T>: Kernel,
{
    let kernel = include_kernel!(plain_product<T>).grid(product.tiles(TILE, TILE));
    kernel.launch(on, product.a, product.b, product.c, [product.m, product.n, product.k]).map(|()| true)
}

#[kernel(block = (SIDE, SIDE), instances(<f32>, <f16>, <bf16>))]
pub fn plain_product<T: MatmulElement>(a: &[T], b: &[T], c: Scatter<T>, sizes: [usize; 3]) {
    let [m, n, k] = sizes;
    let (a_tile, b_tile) = (shared!([f32; TILE * SIDE]), shared!([f32; SIDE * TILE]));
    let (x, y) = (gpu::thread_idx().x, gpu::thread_idx().y);
    let (block, across) = (gpu::block_idx().x, n.div_ceil(TILE).max(1));
    let (top, left) = (block / across * TILE, block % across * TILE);
    let element = |matrix: &[T], [rows, columns]: [usize; 2], row: usize, column: usize| {
        if row < rows && column < columns { matrix[row * columns + column].widen() } else { 0.0 }
    };

    let mut sums = [[0.0f32; PART]; PART];
    for stage in 0..k.div_ceil(SIDE) {
        for part in 0..PART {
            let (row, column) = (part * SIDE + y, part * SIDE + x);
            a_tile.store(row * SIDE + x, element(a, [m, k], top + row, stage * SIDE + x));
            b_tile.store(y * TILE + column, element(b, [k, n], stage * SIDE + y, left + column));
        }
        gpu::barrier();
        for step in 0..SIDE {
            for (i, sums) in sums.iter_mut().enumerate() {
                let a = a_tile.load((i * SIDE + y) * SIDE + step);
                for (j, sum) in sums.iter_mut().enumerate() {
                    *sum = multiply_add(a, b_tile.load(step * TILE + j * SIDE + x), *sum);
                }
            }
        }
        gpu::barrier();
    }

    for (i, sums) in sums.iter().enumerate() {
        for (j, &sum) in sums.iter().enumerate() {
            let (row, column) = (top + i * SIDE + y, left + j * SIDE + x);
            if row < m && column < n {
                c.store(row * n + column, T::round(sum));
            }
        }
    }
}

/// A CPU may lack the fused instruction, and would then call a slow function.
fn multiply_add(a: f32, b: f32, sum: f32) -> f32 {
    if gpu::target::is_cpu() { a * b + sum } else { a.mul_add(b, sum) }
}
