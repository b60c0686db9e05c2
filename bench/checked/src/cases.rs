//! A kernel for each kind of work that the checker has to follow. Each takes an input, an output of the same length, and
//! a few counters that start as zeros.

use choir_rt::gpu::{Ordering, block, combine::Add, warp};
use choir_rt::prelude::*;

/// The input's length is a multiple of this.
pub const MULTIPLE: usize = WIDTH * 32;
const WIDTH: usize = 256;

pub type Launch = fn(&Device, &View<u32>, &mut View<u32>, &mut View<u32>) -> choir_rt::Result<()>;

pub fn all() -> [(&'static str, Launch); 9] {
    [
        ("map", |dev, x, y, _| include_kernel!(map).launch(dev, x, y)),
        ("scatter", |dev, x, y, _| include_kernel!(scatter).grid(x.len() / 256).launch(dev, x, y)),
        ("in place", |dev, x, y, _| include_kernel!(in_place).grid(x.len() / 256).launch(dev, x, y)),
        ("transpose", |dev, x, y, _| {
            include_kernel!(transpose).grid((WIDTH / 32, x.len() / MULTIPLE)).launch(dev, x, y)
        }),
        ("tiled product", |dev, x, y, _| {
            include_kernel!(product).grid((WIDTH / 16, x.len() / WIDTH / 16)).launch(dev, x, y)
        }),
        ("tree reduction", |dev, x, y, _| include_kernel!(tree).grid(x.len() / 256).launch(dev, x, y)),
        ("shuffles", |dev, x, y, _| include_kernel!(shuffles).grid(x.len() / 256).launch(dev, x, y)),
        ("histogram", |dev, x, _, z| include_kernel!(histogram).grid(x.len() / 1024).launch(dev, x, z)),
        ("chained scan", |dev, x, y, z| include_kernel!(scan).grid(x.len() / 1024).launch(dev, x, y, z)),
    ]
}

#[kernel]
fn map(x: &[u32], y: Out<u32>) {
    for (i, y) in y {
        *y = 3 * x[i] + 1;
    }
}

#[kernel(block = 256)]
fn scatter(x: &[u32], y: Scatter<u32>) {
    let i = gpu::global_idx().x;
    y.store(x.len() - 1 - i, x[i]);
}

#[kernel(block = 256)]
fn in_place(x: &[u32], y: Scatter<u32>) {
    let i = gpu::global_idx().x;
    y.store(i, y.load(i).max(x[i]));
}

#[kernel(block = (32, 8))]
fn transpose(x: &[u32], y: Scatter<u32>) {
    let (tile, t, block) = (shared!([[u32; 33]; 32]), gpu::thread_idx(), gpu::block_idx());
    for row in (t.y..32).step_by(8) {
        tile.row(row).store(t.x, x[(block.y * 32 + row) * WIDTH + block.x * 32 + t.x]);
    }
    gpu::barrier();
    for row in (t.y..32).step_by(8) {
        y.store((block.x * 32 + row) * (x.len() / WIDTH) + block.y * 32 + t.x, tile.row(t.x).load(row));
    }
}

/// The input's first 64 columns times its first 64 rows.
#[kernel(block = (16, 16))]
fn product(x: &[u32], y: Scatter<u32>) {
    let (left, right) = (shared!([[f32; 16]; 16]), shared!([[f32; 16]; 16]));
    let (t, at) = (gpu::thread_idx(), gpu::global_idx());
    let mut sum = 0.0;
    for start in (0..64).step_by(16) {
        left.row(t.y).store(t.x, x[at.y * WIDTH + start + t.x] as f32);
        right.row(t.y).store(t.x, x[(start + t.y) * WIDTH + at.x] as f32);
        gpu::barrier();
        for k in 0..16 {
            sum += left.row(t.y).load(k) * right.row(k).load(t.x);
        }
        gpu::barrier();
    }
    y.store(at.y * WIDTH + at.x, sum as u32);
}

#[kernel(block = 256)]
fn tree(x: &[u32], y: Scatter<u32>) {
    let (parts, t) = (shared!([u32; 256]), gpu::thread_idx().x);
    parts.store(t, x[gpu::global_idx().x]);
    for step in [128, 64, 32, 16, 8, 4, 2, 1] {
        gpu::barrier();
        if t < step {
            parts.store(t, parts.load(t) + parts.load(t + step));
        }
    }
    if t == 0 {
        y.store(gpu::block_idx().x, parts.load(0));
    }
}

#[kernel(block = 256)]
fn shuffles(x: &[u32], y: Scatter<u32>) {
    let i = gpu::global_idx().x;
    let mut sum = x[i];
    for step in [16, 8, 4, 2, 1] {
        sum += warp::shuffle_down(sum, step);
    }
    if warp::lane() == 0 {
        y.store(i / 32, sum);
    }
}

#[kernel(block = 256)]
fn histogram(x: &[u32], counts: Scatter<u32>) {
    let (bins, t) = (shared!([u32; 256]), gpu::thread_idx().x);
    bins.store(t, 0);
    gpu::barrier();
    for round in 0..4 {
        bins.fetch_add(x[gpu::block_idx().x * 1024 + round * 256 + t] as usize % 256, 1);
    }
    gpu::barrier();
    counts.fetch_add(t, bins.load(t));
}

/// Each block waits for the flag of the one before, and reads that one's total with a plain load.
#[kernel(block = 256)]
fn scan(x: &[u32], y: Scatter<u32>, state: Scatter<u32>) {
    let (cell, t) = (shared!([u32; 2]), gpu::thread_idx().x);
    if t == 0 {
        cell.store(0, state.fetch_add(0, 1));
    }
    gpu::barrier();
    let tile = cell.load(0) as usize;
    let first = (tile * 256 + t) * 4;
    let items: [u32; 4] = std::array::from_fn(|i| x[first + i]);
    let own: u32 = items.iter().sum();
    let before = block::exclusive_scan(Add, own);
    if t == 255 {
        while tile > 0 && state.atomic(2 * tile).ordering(Ordering::Acquire).load() == 0 {}
        let earlier = if tile > 0 { state.load(2 * tile + 1) } else { 0 };
        state.store(2 * tile + 3, earlier.wrapping_add(before + own));
        state.atomic(2 * tile + 2).ordering(Ordering::Release).store(1);
        cell.store(1, earlier);
    }
    gpu::barrier();
    let mut sum = cell.load(1).wrapping_add(before);
    for (i, item) in items.into_iter().enumerate() {
        sum = sum.wrapping_add(item);
        y.store(first + i, sum);
    }
}
