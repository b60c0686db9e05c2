//! One generic kernel, a trait for the operation, shared memory, and generic host code over the listed instances.

use bytemuck::Pod;
use choir_rt::prelude::*;
use choir_rt::{Kernel, Result};

trait Monoid: 'static {
    type Value: DeviceCopy + Pod;
    const IDENTITY: Self::Value;

    fn combine(a: Self::Value, b: Self::Value) -> Self::Value;
}

struct Sum;

impl Monoid for Sum {
    type Value = u64;
    const IDENTITY: u64 = 0;

    fn combine(a: u64, b: u64) -> u64 {
        a + b
    }
}

struct Greatest;

impl Monoid for Greatest {
    type Value = f32;
    const IDENTITY: f32 = f32::NEG_INFINITY;

    fn combine(a: f32, b: f32) -> f32 {
        a.max(b)
    }
}

const BLOCK: usize = 256;

/// Leaves one value for each block.
#[kernel(block = BLOCK, instances(<Sum>, <Greatest>))]
fn reduce<M: Monoid>(values: &[M::Value], partials: Scatter<M::Value>) {
    let (tile, t) = (shared!([M::Value; BLOCK]), gpu::thread_idx().x);
    let mine = values.iter().skip(gpu::global_idx().x).step_by(gpu::grid_dim().x * BLOCK);
    tile.store(t, mine.copied().fold(M::IDENTITY, M::combine));
    for step in (0..BLOCK.ilog2()).rev().map(|level| 1 << level) {
        gpu::barrier();
        if t < step {
            tile.store(t, M::combine(tile.load(t), tile.load(t + step)));
        }
    }
    if t == 0 {
        partials.store(gpu::block_idx().x, tile.load(0));
    }
}

fn total<M: Monoid>(dev: &Device, values: &[M::Value]) -> Result<M::Value>
where
    reduce<M>: Kernel,
{
    let (mut partials, mut total) = (dev.zeros(64)?, dev.zeros(1)?);
    let kernel = include_kernel!(reduce::<M>);
    kernel.grid(partials.len()).launch(dev, &dev.upload(values)?, &mut partials)?;
    kernel.grid(1).launch(dev, &partials, &mut total)?;
    Ok(total.to_vec()?[0])
}

fn main() -> Result<()> {
    let dev = Device::best()?;
    println!("1 + 2 + … + 1000000 = {}", total::<Sum>(&dev, &(1..=1_000_000).collect::<Vec<_>>())?);
    let wave: Vec<f32> = (0..1000).map(|i| (i as f32).sin()).collect();
    println!("the greatest sine of 0..1000 = {}", total::<Greatest>(&dev, &wave)?);
    Ok(())
}
