//! One generic kernel with shared memory, a closure for its operation, and a generic function that launches it.

use choir_rt::bytemuck::Pod;
use choir_rt::prelude::*;
use choir_rt::{Captures, Closure, Result, closure};

const BLOCK: usize = 256;

/// Leaves one value for each block.
#[kernel(block = BLOCK)]
fn reduce<T: Pod>(values: &[T], identity: T, combine: impl Fn(T, T) -> T, partials: Scatter<T>) {
    let (tile, t) = (shared!([T; BLOCK]), gpu::thread_idx().x);
    let mine = values.iter().skip(gpu::global_idx().x).step_by(gpu::grid_dim().x * BLOCK);
    tile.store(t, mine.copied().fold(identity, &combine));
    for step in (0..BLOCK.ilog2()).rev().map(|level| 1 << level) {
        gpu::barrier();
        if t < step {
            tile.store(t, combine(tile.load(t), tile.load(t + step)));
        }
    }
    if t == 0 {
        partials.store(gpu::block_idx().x, tile.load(0));
    }
}

fn total<T: DeviceCopy + Pod>(
    dev: &Device,
    values: &[T],
    identity: T,
    combine: Closure<impl Fn(T, T) -> T, impl Captures>,
) -> Result<T> {
    let (mut partials, mut total) = (dev.zeros(64)?, dev.zeros(1)?);
    let kernel = include_kernel!(reduce);
    kernel.grid(partials.len()).launch(dev, &dev.upload(values)?, identity, combine, &mut partials)?;
    kernel.grid(1).launch(dev, &partials, identity, combine, &mut total)?;
    Ok(total.to_vec()?[0])
}

fn main() -> Result<()> {
    let dev = Device::best()?;
    let numbers: Vec<u64> = (1..=1_000_000).collect();
    println!("1 + 2 + … + 1000000 = {}", total(&dev, &numbers, 0, closure!(|a, b| a + b))?);
    let wave: Vec<f32> = (0..1000).map(|i| (i as f32).sin()).collect();
    println!("the greatest sine of 0..1000 = {}", total(&dev, &wave, f32::NEG_INFINITY, closure!(|a, b| a.max(b)))?);
    Ok(())
}
