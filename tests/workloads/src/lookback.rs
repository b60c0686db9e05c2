//! A single-pass scan with decoupled look-back. A warp inspects 32 predecessors at once, as in CUB.

use choir_rt::gpu::{block, combine::Add, warp};
use choir_rt::prelude::*;

const ITEMS: usize = 4;
const AGGREGATE: u64 = 1 << 32;
const PREFIX: u64 = 2 << 32;

#[kernel(block = 256)]
pub fn lookback(x: &[u32], y: Scatter<u32>, status: Scatter<u64>, ticket: Scatter<u32>) {
    let (s, t) = (shared!([u32; 2]), gpu::thread_idx().x);
    if t == 0 {
        s.store(0, ticket.fetch_add(0, 1));
    }
    gpu::barrier();
    let tile = s.load(0) as usize;
    let first = (tile * 256 + t) * ITEMS;
    let items: [u32; ITEMS] = std::array::from_fn(|i| x.get(first + i).copied().unwrap_or(0));
    let own: u32 = items.iter().sum();
    let before = block::exclusive_scan(Add, own);
    if t == 255 {
        s.store(1, before + own);
    }
    gpu::barrier();
    if t < warp::size() {
        let total = s.load(1);
        if t == 0 {
            status.atomic_store(tile, AGGREGATE | total as u64);
        }
        let (mut prefix, mut window) = (0u32, tile as isize - 1);
        loop {
            let at = window - t as isize;
            let word = loop {
                let word = if at < 0 { PREFIX } else { status.atomic_load(at as usize) };
                if warp::all(word >= AGGREGATE) {
                    break word;
                }
            };
            let done = warp::ballot(word >= PREFIX);
            prefix += warp::sum(if t as u32 <= done.trailing_zeros() { word as u32 } else { 0 });
            if done != 0 {
                break;
            }
            window -= warp::size() as isize;
        }
        if t == 0 {
            status.atomic_store(tile, PREFIX | (prefix + total) as u64);
            s.store(0, prefix);
        }
    }
    gpu::barrier();
    let mut sum = s.load(0) + before;
    for (i, item) in items.into_iter().enumerate() {
        sum += item;
        if first + i < y.len() {
            y.store(first + i, sum);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gives_the_running_totals() -> choir_rt::Result<()> {
        let mut rng = fastrand::Rng::with_seed(1);
        let x: Vec<u32> = (0..40_001).map(|_| rng.u32(..100)).collect();
        let tiles = x.len().div_ceil(256 * ITEMS);

        let dev = Device::best()?;
        let (mut y, mut status, mut ticket) = (dev.zeros(x.len())?, dev.zeros(tiles)?, dev.zeros(1)?);
        include_kernel!(lookback).grid(tiles).launch(&dev, &dev.upload(&x)?, &mut y, &mut status, &mut ticket)?;
        let expected = x.iter().scan(0, |total, item| {
            *total += item;
            Some(*total)
        });
        assert!(y.to_vec()?.into_iter().eq(expected));
        Ok(())
    }
}
