//! One reduction, generic in its element, its operation and its block size.

use bytemuck::Pod;
use choir_rt::prelude::*;

trait Monoid<T> {
    const IDENTITY: T;

    fn combine(a: T, b: T) -> T;
}

struct Sum;

impl Monoid<f32> for Sum {
    const IDENTITY: f32 = 0.0;

    fn combine(a: f32, b: f32) -> f32 {
        a + b
    }
}

/// The product of 2×2 matrices does not commute, so it shows a wrong order.
struct Product;

impl Monoid<[u32; 4]> for Product {
    const IDENTITY: [u32; 4] = [1, 0, 0, 1];

    fn combine(a: [u32; 4], b: [u32; 4]) -> [u32; 4] {
        core::array::from_fn(|at| a[at & 2].wrapping_mul(b[at & 1]).wrapping_add(a[at | 1].wrapping_mul(b[at | 2])))
    }
}

#[kernel(block = N, instances(<f32, Sum, 128>, <[u32; 4], Product, 48>))]
fn reduce<T: Pod, M: Monoid<T>, const N: usize>(values: &[T], totals: Scatter<T>) {
    let (tile, t) = (shared!([T; N]), gpu::thread_idx().x);
    tile.store(t, values.get(gpu::global_idx().x).copied().unwrap_or(M::IDENTITY));
    let mut step = 1;
    while step < N {
        gpu::barrier();
        if t % (2 * step) == 0 && t + step < N {
            tile.store(t, M::combine(tile.load(t), tile.load(t + step)));
        }
        step *= 2;
    }
    if t == 0 {
        totals.store(gpu::block_idx().x, tile.load(0));
    }
}

/// Generic host code names its instance through a bound.
#[cfg(test)]
fn check<T: Pod + DeviceCopy + PartialEq + std::fmt::Debug, M: Monoid<T>, const N: usize>(values: &[T])
where
    reduce<T, M, N>: choir_rt::Kernel,
{
    let dev = crate::device();
    let mut level = dev.upload(values).unwrap();
    while level.len() > 1 {
        let mut totals = dev.zeros(level.len().div_ceil(N)).unwrap();
        include_kernel!(reduce::<T, M, N>).grid(totals.len()).launch(&dev, &level, &mut totals).unwrap();
        level = totals;
    }
    assert_eq!(level.to_vec().unwrap(), [values.iter().copied().fold(M::IDENTITY, M::combine)]);
}

#[test]
fn each_instance_gives_the_hosts_total() {
    check::<f32, Sum, 128>(&(0..17_000).map(|i| (i % 29) as f32).collect::<Vec<_>>());
    check::<[u32; 4], Product, 48>(&(0..2500).map(|i| [i, 1, 1, 0]).collect::<Vec<_>>());
}
