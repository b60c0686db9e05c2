//! Asynchronous copies to shared memory.

use choir_rt::gpu::copy;
use choir_rt::prelude::*;
use choir_rt::{Result, Vector};

const THREADS: usize = 40;

/// Fills four tiles in separate groups, and gives each thread what its mirror image copied.
#[kernel]
pub fn staged(wide: &[Vector<u32, 4>], pairs: &[u64], halves: &[u16], skew: usize, out: Scatter<[u64; 5]>) {
    let t = gpu::thread_idx().x;
    let (vectors, longs) = (shared!([Vector<u32, 4>; THREADS]), shared!([u64; THREADS]));
    let (chunks, words) = (shared!([u16; 8 * THREADS]), shared!([u32; THREADS]));
    vectors.store(t, Vector::splat(9));
    longs.store(t, 9);
    chunks.cast::<Vector<u32, 4>>().store(t, Vector::splat(9));
    copy::element(vectors, t, wide, t);
    copy::commit();
    copy::element(longs, t, pairs, t);
    copy::chunk(chunks, 8 * t, halves, 8 * t + skew);
    // No GPU can copy asynchronously from a thread's own memory.
    copy::element(words, t, &[t as u32, 2 * t as u32, 3 * t as u32], skew);
    copy::commit();

    let other = THREADS - 1 - t;
    copy::wait::<1>();
    gpu::barrier();
    let vector = vectors.load(other).iter().fold(0, |all, &part| all << 16 | u64::from(part));
    copy::wait::<0>();
    gpu::barrier();
    let chunk = chunks.cast::<[u64; 2]>().load(other);
    out.store(t, [vector, longs.load(other), chunk[0], chunk[1], words.load(other).into()]);
}

#[test]
fn copies_fill_with_zeros_past_the_end() -> Result<()> {
    let dev = crate::device();
    let wide: Vec<_> = (0..33).map(|i| Vector::new([1, 2, 3, 4].map(|part| 4 * i + part))).collect();
    let (pairs, halves): (Vec<u64>, Vec<u16>) = ((0..7).map(|i| !i).collect(), (1..=301).collect());
    for skew in [0, 1, 8] {
        let mut out = dev.zeros::<[u64; 5]>(THREADS)?;
        let kernel = include_kernel!(staged).grid(1).block(THREADS);
        kernel.launch(&dev, &dev.upload(&wide)?, &dev.upload(&pairs)?, &dev.upload(&halves)?, skew, &mut out)?;
        for (t, results) in out.to_vec()?.into_iter().rev().enumerate() {
            let half = |i: usize| u64::from(halves.get(8 * t + skew + i).copied().unwrap_or(0));
            let four = |first: usize| (0..4).map(|i| half(first + i) << (16 * i)).sum();
            let vector = wide.get(t).map_or(0, |parts| parts.iter().fold(0, |all, &part| all << 16 | u64::from(part)));
            let own = if skew < 3 { (skew + 1) * t } else { 0 } as u64;
            assert_eq!(
                results,
                [vector, pairs.get(t).copied().unwrap_or(0), four(0), four(4), own],
                "{t}, skew {skew}"
            );
        }
    }
    Ok(())
}
