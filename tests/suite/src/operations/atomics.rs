//! Atomics in global and shared memory, and the orderings that hand data between blocks.

use super::{noise, small};
use choir_rt::Result;
use choir_rt::gpu::{Ordering, Scope};
use choir_rt::prelude::*;

const BLOCKS: usize = 3;
const THREADS: usize = 77;

/// The same updates on `Scatter` or `Shared`. Each has one result in any order.
macro_rules! update {
    ($x:expr, $small:expr, $narrow:expr, $wide:expr, $floats:expr, $doubles:expr) => {{
        let (x, small) = ($x, $small);
        $narrow.fetch_add(0, x as i32);
        $narrow.fetch_sub(1, x as i32);
        $narrow.fetch_min(2, x as i32);
        $narrow.cast::<u32>().fetch_max(3, x as u32);
        $narrow.fetch_or(4, 1 << (x % 29));
        $narrow.atomic(5).update(|old| old.wrapping_mul(x as i32 | 1));
        $narrow.fetch_add(7, $narrow.swap(6, x as i32));
        $narrow.fetch_add(9, $narrow.compare_exchange(8, 1, 5).is_ok().into());
        $wide.atomic(0).scope(Scope::System).fetch_add(x);
        $wide.fetch_xor(1, x);
        $wide.cast::<i64>().atomic(2).ordering(Ordering::SeqCst).fetch_max(x as i64);
        $wide.fetch_and(3, !(1 << (x % 61)));
        $wide.fetch_nand(4, u64::MAX);
        $wide.fetch_min(5, x);
        $floats.fetch_add(0, small);
        $floats.fetch_max(1, if x.is_multiple_of(5) { f32::NAN } else { small });
        $floats.atomic(2).scope(Scope::System).fetch_sub(small);
        $doubles.fetch_add(0, small.into());
        $doubles.fetch_min(1, small.into());
    }};
}

/// The threads of each block update a copy of the starting values in shared memory, and all update the first copy.
#[kernel]
pub fn updates(values: &[u64], narrow: Scatter<i32>, wide: Scatter<u64>, floats: Scatter<f32>, doubles: Scatter<f64>) {
    let (t, copy) = (gpu::thread_idx().x, gpu::block_idx().x + 1);
    let near = (shared!([i32; 10]), shared!([u64; 10]), shared!([f32; 10]), shared!([f64; 10]));
    if t < 10 {
        near.0.atomic_store(t, narrow.atomic_load(10 * copy + t));
        near.1.atomic_store(t, wide.atomic_load(10 * copy + t));
        near.2.store(t, 1.0);
        near.3.store(t, 1.0);
    }
    gpu::barrier();
    let x = values[gpu::global_idx().x];
    let small = small(x as u16 as usize) as f32;
    update!(x, small, narrow, wide, floats, doubles);
    update!(x, small, near.0, near.1, near.2, near.3);
    gpu::barrier();
    if t < 10 {
        narrow.atomic_store(10 * copy + t, near.0.atomic_load(t));
        wide.atomic_store(10 * copy + t, near.1.atomic_load(t));
        floats.atomic_store(10 * copy + t, near.2.atomic_load(t));
        doubles.atomic_store(10 * copy + t, near.3.atomic_load(t));
    }
}

#[test]
fn every_update_in_global_and_shared_memory() -> Result<()> {
    let dev = crate::device();
    let (values, len): (Vec<u64>, _) = ((0..BLOCKS * THREADS).map(noise).collect(), 10 * (BLOCKS + 1));
    let (mut narrow, mut wide) = (dev.filled(len, 1)?, dev.filled(len, u64::MAX)?);
    let (mut floats, mut doubles) = (dev.filled(len, 1.0)?, dev.filled(len, 1.0)?);
    let kernel = include_kernel!(updates).grid(BLOCKS).block(THREADS);
    kernel.launch(&dev, &dev.upload(&values)?, &mut narrow, &mut wide, &mut floats, &mut doubles)?;
    let (narrow, wide, floats, doubles) = (narrow.to_vec()?, wide.to_vec()?, floats.to_vec()?, doubles.to_vec()?);

    for (copy, values) in [&values[..]].into_iter().chain(values.chunks(THREADS)).enumerate() {
        let fold32 = |step: fn(i32, u64) -> i32| values.iter().copied().fold(1, step);
        let fold64 = |step: fn(u64, u64) -> u64| values.iter().copied().fold(u64::MAX, step);
        let (narrow, wide, at) = (&narrow[10 * copy..][..10], &wide[10 * copy..][..6], 10 * copy);
        let sum = fold32(|a, x| a.wrapping_add(x as i32));
        let expected = [
            sum,
            fold32(|a, x| a.wrapping_sub(x as i32)),
            fold32(|a, x| a.min(x as i32)),
            fold32(|a, x| (a as u32).max(x as u32) as i32),
            fold32(|a, x| a | 1 << (x % 29)),
            fold32(|a, x| a.wrapping_mul(x as i32 | 1)),
        ];
        assert_eq!(narrow[..6], expected, "copy {copy}");
        assert_eq!(narrow[6].wrapping_add(narrow[7]), sum.wrapping_add(1), "each swapped value comes out once");
        assert_eq!(narrow[8..], [5, 2], "one exchange succeeds");
        let expected = [
            fold64(u64::wrapping_add),
            fold64(|a, x| a ^ x),
            fold64(|a, x| (a as i64).max(x as i64) as u64),
            fold64(|a, x| a & !(1 << (x % 61))),
            fold64(|a, _| !a),
            fold64(u64::min),
        ];
        assert_eq!(wide, expected, "copy {copy}");
        let total = values.iter().map(|&x| small(x as u16 as usize)).sum::<i32>() as f32;
        assert_eq!(floats[at..at + 3], [1.0 + total, 4.0, 1.0 - total], "copy {copy}");
        assert_eq!(doubles[at..at + 2], [f64::from(1.0 + total), -4.0], "copy {copy}");
    }
    Ok(())
}

#[kernel]
pub fn extremes(greatest: Scatter<i32>, total: Scatter<f32>) {
    let thread = gpu::global_idx().x;
    greatest.fetch_max(thread % 2, thread as i32);
    total.fetch_add(thread % 2, 1.0);
}

/// Some of AMD's atomic instructions do nothing there.
#[test]
fn updates_reach_pinned_memory() -> Result<()> {
    let dev = crate::device();
    let kernel = || include_kernel!(extremes).grid(2).block(50);
    let (mut greatest, mut total) = (dev.zeros(2)?, dev.zeros(2)?);
    let (mut pinned_greatest, mut pinned_total) = (dev.pinned(2)?, dev.pinned(2)?);
    kernel().launch(&dev, &mut greatest, &mut total)?;
    kernel().launch(&dev, &mut pinned_greatest, &mut total)?;
    kernel().launch(&dev, &mut greatest, &mut pinned_total)?;
    assert_eq!([greatest.to_vec()?, pinned_greatest.to_vec()?], [[98, 99]; 2]);
    assert_eq!([total.to_vec()?, pinned_total.to_vec()?], [[100.0; 2], [50.0; 2]]);
    Ok(())
}

/// The last block to finish adds up what the others wrote.
#[kernel]
fn last_block_sums(parts: Scatter<u64>, finished: Scatter<usize>, total: Scatter<u64>) {
    let block = gpu::block_idx().x;
    parts.store(block, noise(block));
    gpu::fence(Ordering::Release, Scope::Device);
    if finished.atomic(0).ordering(Ordering::Acquire).fetch_add(1) + 1 == gpu::grid_dim().x {
        let sum = (0..parts.len()).fold(0, |sum, part| sum ^ parts.load(part));
        total.atomic(0).scope(Scope::System).ordering(Ordering::Release).store(sum);
    }
}

#[test]
fn release_and_acquire_hand_data_between_blocks() -> Result<()> {
    let dev = crate::device();
    let (mut parts, mut finished, mut total) = (dev.zeros(500)?, dev.zeros(1)?, dev.zeros(1)?);
    include_kernel!(last_block_sums).grid(500).block(1).launch(&dev, &mut parts, &mut finished, &mut total)?;
    assert_eq!(total.to_vec()?, [(0..500).map(noise).fold(0, |a, b| a ^ b)]);
    Ok(())
}
