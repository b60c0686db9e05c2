//! Warps of 64, and what only the strict checker reports.

#![cfg(any(test, choir_device))]

#[cfg(test)]
#[path = "../../src/expect.rs"]
mod expect;

use choir_rt::gpu::matrix::{A, B, Layout::RowMajor, Sums};
use choir_rt::gpu::{block, combine::Add, mma, warp};
use choir_rt::prelude::*;
#[cfg(test)]
use expect::cpu;
use half::f16;

#[cfg(test)]
#[track_caller]
fn found(launch: choir_rt::Result<()>, tag: &str, words: &[&str]) {
    expect::finding(launch, ("src/lib.rs", include_str!("lib.rs")), tag, words);
}

#[kernel]
fn lanes(y: Scatter<[u64; 7]>) {
    let t = gpu::thread_idx().x as u64;
    let votes = warp::ballot(t.is_multiple_of(3));
    let (sum, before, all) = (warp::sum(t), warp::exclusive_scan(Add, 1), block::inclusive_scan(Add, 1));
    y.store(t as usize, [warp::lane() as u64, votes, sum, before, all, warp::shuffle(t, 33), warp::match_any(t / 2)]);
}

#[test]
fn a_warp_has_64_lanes() {
    let dev = cpu();
    let mut y = dev.zeros(100).unwrap();
    include_kernel!(lanes).grid(1).block(100).launch(&dev, &mut y).unwrap();
    for (t, found) in (0u64..).zip(y.to_vec().unwrap()) {
        let (lane, warp) = (t % 64, t / 64 * 64..(t / 64 * 64 + 64).min(100));
        let votes = warp.clone().filter(|it| it % 3 == 0).map(|it| 1 << (it % 64)).sum();
        assert_eq!(found, [lane, votes, warp.clone().sum(), lane, t + 1, warp.start + 33, 3 << (lane & !1)]);
    }
    let mut counts = dev.zeros::<i32>(128).unwrap();
    let count = include_kernel!("kernels/lanes.mlir", count).grid(1).block(128);
    // SAFETY: there is an element for each thread.
    unsafe { count.launch(&dev, counts.memref_mut([128]).unwrap()) }.unwrap();
    assert_eq!(counts.to_vec().unwrap(), [64; 128]);
}

#[kernel(block = 64)]
fn products(x: &[f16], y: Scatter<f32>) {
    let (a, b) = (A::load(x, 0, RowMajor(16)), B::load(x, 0, RowMajor(16)));
    let square = Sums::zero().multiply_add(a, b);
    Sums::zero().multiply_add(square.round::<f16>(), b).store(y, 0, RowMajor(16));

    let half = gpu::thread_idx().x / 32;
    let a = mma::A::from_fn(|row, k| x[row * 16 + k]);
    let b = mma::B::from_fn(|k, column| x[k * 16 + half * 8 + column]);
    let sums = mma::Unit::new().multiply_add(a, b, mma::Accumulator::default());
    sums.for_each(|row, column, sum| y.store(256 + row * 16 + half * 8 + column, sum));
}

#[test]
fn matrix_products_are_right() {
    let dev = cpu();
    let x = Vec::from_iter((0..256).map(|i| (i * i / 7 % 3) as f32));
    let times_x = |a: &[f32]| {
        Vec::from_iter((0..256).map(|i| (0..16).map(|k| a[i / 16 * 16 + k] * x[k * 16 + i % 16]).sum::<f32>()))
    };
    let halves = dev.upload(&Vec::from_iter(x.iter().copied().map(f16::from_f32))).unwrap();
    let mut y = dev.zeros(512).unwrap();
    include_kernel!(products).grid(1).launch(&dev, &halves, &mut y).unwrap();
    assert_eq!(y.to_vec().unwrap(), [times_x(&times_x(&x)), times_x(&x)].concat());
}

#[kernel(block = 128)]
fn assumes_32(y: Scatter<u32>) {
    let (parts, t) = (shared!([u32; 4]), gpu::thread_idx().x);
    let sum = warp::sum(1);
    if warp::lane() == 0 {
        parts.store(t / 32, sum);
    }
    gpu::barrier();
    y.store(t, parts.load(t % 4)); // four
}

#[test]
fn code_that_assumes_32_lanes_shows() {
    let dev = cpu();
    let launch = include_kernel!(assumes_32).grid(1).launch(&dev, &mut dev.zeros(128).unwrap());
    found(launch, "four", &["nothing has written element 1"]);
}

#[kernel(block = 64)]
fn harmless(n: usize, y: Scatter<u32>) {
    if gpu::thread_idx().x < n {
        let sum = warp::sum(n as u32 + 1); // finished
        y.store(0, sum); // same
    }
}

#[test]
fn equal_writes_and_finished_lanes_are_reported() {
    let dev = cpu();
    let launch = |n| include_kernel!(harmless).grid(1).launch(&dev, n, &mut dev.zeros(1)?);
    found(launch(64), "same", &["a race"]);
    found(launch(40), "finished", &["lane 40 does not arrive"]);
}

#[test]
fn a_gpus_code_has_nothing_of_the_checker() {
    fn image<K: choir_rt::Kernel>(_: K) -> String {
        let code = K::__image().kernel().unwrap().code.iter().find(|code| !code.target.is_cpu()).unwrap();
        assert!(code.check.is_none() && code.checks.as_ref().is_some_and(|checks| checks.len() <= 1));
        String::from_utf8_lossy(code.bytes).into()
    }
    assert!(!image(include_kernel!(harmless)).contains("__choir_check"));
}
