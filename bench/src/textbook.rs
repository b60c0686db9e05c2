//! Textbook kernels in safe Rust. `peers/textbook.c` has the same algorithms, for nvcc and for OpenCL.

use choir_rt::layout::Grid;
use choir_rt::prelude::*;

pub const PEERS: &str = include_str!("../peers/textbook.c");

#[kernel]
pub fn saxpy(a: f32, x: &[f32], y: Out<f32>) {
    for (i, y) in y {
        *y = a.mul_add(x[i], *y);
    }
}

#[kernel]
pub fn gelu(x: &[f32], y: Out<f32>) {
    for (i, y) in y {
        let x = x[i];
        *y = x / (1.0 + (x * (x * x).mul_add(-0.071_354_82, -1.595_769)).exp());
    }
}

#[kernel]
pub fn stencil(input: &[f32], output: Out<f32, Grid>) {
    let (height, width) = (output.rows(), output.columns());
    for ((y, x), output) in output {
        let at = y * width + x;
        *output = if y > 0 && y < height - 1 && x > 0 && x < width - 1 {
            0.2 * (input[at] + input[at - 1] + input[at + 1] + input[at - width] + input[at + width])
        } else {
            input[at]
        };
    }
}

#[kernel]
pub fn mandelbrot(step: f32, image: Out<u32, Grid>) {
    for ((y, x), pixel) in image {
        let (cx, cy) = ((x as f32).mul_add(step, -2.0), (y as f32).mul_add(step, -1.5));
        let (mut re, mut im, mut steps) = (0.0f32, 0.0f32, 0);
        while steps < 256 && re.mul_add(re, im * im) <= 4.0 {
            (re, im) = (re.mul_add(re, im.mul_add(-im, cx)), (re + re).mul_add(im, cy));
            steps += 1;
        }
        *pixel = steps;
    }
}

#[kernel]
pub fn matmul(a: &[f32], b: &[f32], c: Out<f32, Grid>) {
    let n = c.columns();
    for ((row, column), c) in c {
        let mut total = 0.0;
        for k in 0..n {
            total = a[row * n + k].mul_add(b[k * n + column], total);
        }
        *c = total;
    }
}

/// A sparse matrix in compressed rows, times a vector.
#[kernel]
pub fn spmv(starts: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: Out<f32>) {
    for (row, y) in y {
        let mut total = 0.0;
        for at in starts[row] as usize..starts[row + 1] as usize {
            total = values[at].mul_add(x[columns[at] as usize], total);
        }
        *y = total;
    }
}

#[kernel(block = 256)]
pub fn block_sums(x: &[f32], sums: Scatter<f32>) {
    let (tile, t) = (shared!([f32; 256]), gpu::thread_idx().x);
    tile.store(t, x.get(gpu::global_idx().x).copied().unwrap_or(0.0));
    for step in [128, 64, 32, 16, 8, 4, 2, 1] {
        gpu::barrier();
        if t < step {
            tile.store(t, tile.load(t) + tile.load(t + step));
        }
    }
    if t == 0 {
        sums.store(gpu::block_idx().x, tile.load(0));
    }
}

/// Hillis and Steele's scan of each block.
#[kernel(block = 256)]
pub fn block_scan(x: &[f32], sums: Scatter<f32>) {
    let (tile, t, i) = (shared!([f32; 256]), gpu::thread_idx().x, gpu::global_idx().x);
    let mut total = x.get(i).copied().unwrap_or(0.0);
    for step in [1, 2, 4, 8, 16, 32, 64, 128] {
        tile.store(t, total);
        gpu::barrier();
        if t >= step {
            total += tile.load(t - step);
        }
        gpu::barrier();
    }
    if i < sums.len() {
        sums.store(i, total);
    }
}

/// The side is a multiple of 32.
#[kernel(block = (32, 8))]
pub fn transpose(n: usize, input: &[f32], output: Scatter<f32>) {
    let (tile, t, block) = (shared!([f32; 32 * 33]), gpu::thread_idx(), gpu::block_idx());
    for step in [0, 8, 16, 24] {
        tile.store((t.y + step) * 33 + t.x, input[(block.y * 32 + t.y + step) * n + block.x * 32 + t.x]);
    }
    gpu::barrier();
    for step in [0, 8, 16, 24] {
        output.store((block.x * 32 + t.y + step) * n + block.y * 32 + t.x, tile.load(t.x * 33 + t.y + step));
    }
}

/// The side is a multiple of 16.
#[kernel(block = (16, 16))]
pub fn tiled_matmul(n: usize, a: &[f32], b: &[f32], c: Scatter<f32>) {
    let (left, right) = (shared!([f32; 256]), shared!([f32; 256]));
    let (t, at, mut total) = (gpu::thread_idx(), gpu::global_idx(), 0.0);
    for tile in 0..n / 16 {
        left.store(t.y * 16 + t.x, a[at.y * n + tile * 16 + t.x]);
        right.store(t.y * 16 + t.x, b[(tile * 16 + t.y) * n + at.x]);
        gpu::barrier();
        for k in 0..16 {
            total = left.load(t.y * 16 + k).mul_add(right.load(k * 16 + t.x), total);
        }
        gpu::barrier();
    }
    c.store(at.y * n + at.x, total);
}

/// Each block counts the low bytes of `rounds * 256` keys.
#[kernel(block = 256)]
pub fn histogram(rounds: usize, keys: &[u32], counts: Scatter<u32>) {
    let (local, t) = (shared!([u32; 256]), gpu::thread_idx().x);
    local.store(t, 0);
    gpu::barrier();
    for round in 0..rounds {
        local.fetch_add(keys[(gpu::block_idx().x * rounds + round) * 256 + t] as usize % 256, 1);
    }
    gpu::barrier();
    counts.fetch_add(t, local.load(t));
}

/// The potential at each body, which is its place and its mass. Their number is a multiple of 256.
#[kernel(block = 256)]
pub fn n_body(bodies: &[choir_rt::Vector<f32, 4>], potentials: Scatter<f32>) {
    let (tile, t) = (shared!([choir_rt::Vector<f32, 4>; 256]), gpu::thread_idx().x);
    let (own, mut total) = (bodies[gpu::global_idx().x], 0.0);
    for part in 0..bodies.len() / 256 {
        tile.store(t, bodies[part * 256 + t]);
        gpu::barrier();
        for other in 0..256 {
            let other = tile.load(other);
            let (x, y, z) = (other[0] - own[0], other[1] - own[1], other[2] - own[2]);
            total = other[3].mul_add(gpu::fast::rsqrt(x.mul_add(x, y.mul_add(y, z.mul_add(z, 0.01)))), total);
        }
        gpu::barrier();
    }
    potentials.store(gpu::global_idx().x, total);
}
