//! Two kernels that make `c = a × bᵀ` with `gpu::matrix`, for square matrices whose side is a multiple of 256.

use choir_rt::Vector;
use choir_rt::gpu::matrix::Layout::{ColumnMajor, RowMajor};
use choir_rt::gpu::matrix::{A, B, Sums, multiply_tiles};
use choir_rt::gpu::warp;
use choir_rt::prelude::*;
use half::f16;

pub const PEERS: &str = include_str!("../peers/matrix.hip");

/// Each warp makes 16×16, straight from global memory.
#[kernel(block = 256)]
pub fn matrix_direct(n: usize, a: &[f16], b: &[f16], c: Scatter<f32>) {
    let row = gpu::block_idx().y * 16;
    let column = (gpu::block_idx().x * (256 / warp::size()) + warp::id()) * 16;
    let mut sums = Sums::zero();
    for step in 0..n / 16 {
        let k = step * 16;
        sums = sums.multiply_add(A::load(a, row * n + k, RowMajor(n)), B::load(b, column * n + k, ColumnMajor(n)));
    }
    sums.store(c, row * n + column, RowMajor(n));
}

/// A block makes 64 columns through shared memory, and each of its warps makes 32 rows of them.
#[kernel(block = 256)]
pub fn matrix_tiled(n: usize, a: &[Vector<f16, 8>], b: &[Vector<f16, 8>], c: Scatter<f32>) {
    /// A row of a tile has 32 elements, and eight of padding.
    const PITCH: usize = 40;
    let (a_tile, b_tile) = (shared!([Vector<f16, 8>; 256 * 5]), shared!([Vector<f16, 8>; 64 * 5]));
    let (t, own, height) = (gpu::thread_idx().x, warp::id() * 32, 256 / warp::size() * 32);
    let (top, left, width) = (gpu::block_idx().y * height, gpu::block_idx().x * 64, n / 8);
    let mut sums = [[Sums::zero(); 4]; 2];
    for step in 0..n / 32 {
        for pass in 0..height / 64 {
            let row = pass * 64 + t / 4;
            a_tile.store(row * 5 + t % 4, a[(top + row) * width + step * 4 + t % 4]);
        }
        b_tile.store(t / 4 * 5 + t % 4, b[(left + t / 4) * width + step * 4 + t % 4]);
        gpu::barrier();
        for k in [0, 16] {
            let x = [0, 16].map(|row| A::<f16>::load(a_tile.cast(), (own + row) * PITCH + k, RowMajor(PITCH)));
            let y = [0, 16, 32, 48].map(|column| B::load(b_tile.cast(), column * PITCH + k, ColumnMajor(PITCH)));
            multiply_tiles(&x, &y, &mut sums);
        }
        gpu::barrier();
    }
    for (i, row) in sums.iter().enumerate() {
        for (j, tile) in row.iter().enumerate() {
            tile.store(c, (top + own + 16 * i) * n + left + 16 * j, RowMajor(n));
        }
    }
}
