//! Buffers, and the blocks that share them.

#[cfg(test)]
use crate::expect::cpu;
use choir_rt::gpu::{Scope, cluster};
use choir_rt::prelude::*;

tagged_in!("src/blocks.rs");

#[kernel(block = 32)]
fn scatter(to: &[u32], values: &[u8], y: Scatter<u8>) {
    let i = gpu::global_idx().x;
    y.store(to[i] as usize, values[i]); // scatter
}

#[test]
fn two_blocks_may_write_one_element_only_with_one_value() {
    let dev = cpu();
    let n = 1 << 16;
    let (mut to, mut y) = (Vec::from_iter(0..n as u32), dev.zeros(n).unwrap());
    let mut launch = |to: &[u32], values: Vec<u8>| {
        include_kernel!(scatter).grid(n / 32).launch(&dev, &dev.upload(to)?, &dev.upload(&values)?, &mut y)
    };
    let different = || Vec::from_iter((0..n).map(|i| (i % 251) as u8));
    launch(&to, different()).unwrap();
    to[n - 1] = 5;
    launch(&to, vec![7; n]).unwrap();
    let words = ["element 5 of `y`", "thread (5, 0, 0) of block (0, 0, 0)", "thread (31, 0, 0) of block (2047, 0, 0)"];
    found(launch(&to, different()), "scatter", &words);
}

#[inline(never)]
fn bump(counts: Scatter<u32>, key: usize) {
    let old = counts.load(key); // bump
    counts.store(key, old + 1); // bump
}

#[kernel]
fn count(keys: &[u32], counts: Scatter<u32>, y: Out<u32>) {
    for (i, y) in y {
        bump(counts, keys[i] as usize);
        *y = keys[i];
    }
}

#[test]
fn neighbouring_elements_of_an_output_race_in_a_function_that_stays_a_call() {
    let dev = cpu();
    let mut keys = Vec::from_iter(0..10_000);
    let launch = |keys: &[u32]| {
        include_kernel!(count).launch(
            &dev,
            &dev.upload(keys)?,
            &mut dev.zeros(keys.len())?,
            &mut dev.zeros(keys.len())?,
        )
    };
    launch(&keys).unwrap();
    keys[9] = 8;
    found(launch(&keys), "bump", &["element 8 of `counts`"]);
}

#[kernel(block = 32)]
fn total(is_narrow: bool, sum: Scatter<u32>) {
    let scope = if is_narrow { Scope::Block } else { Scope::Device };
    sum.atomic(0).scope(scope).fetch_add(1); // scope
}

#[test]
fn an_atomic_of_the_blocks_scope_is_for_one_block() {
    let dev = cpu();
    let launch =
        |is_narrow, blocks: usize| include_kernel!(total).grid(blocks).launch(&dev, is_narrow, &mut dev.zeros(1)?);
    launch(false, 9).unwrap();
    launch(true, 1).unwrap();
    found(launch(true, 2), "scope", &["within its block", "block (1, 0, 0)"]);
}

#[kernel(cooperative, block = 32)]
fn shift(barriers: u32, values: Scatter<u32>) {
    let i = gpu::global_idx().x;
    for _ in 0..3 {
        let next = values.load((i + 32) % values.len()); // shift
        if barriers & 1 != 0 {
            gpu::grid_barrier()
        } else {
            gpu::barrier()
        }
        values.store(i, next); // shift
        if barriers & 2 != 0 { gpu::grid_barrier() } else { gpu::barrier() }
    }
}

#[test]
fn a_blocks_barrier_does_not_do_for_the_grids() {
    let dev = cpu();
    let mut values = dev.upload(&Vec::from_iter(0..256)).unwrap();
    include_kernel!(shift).grid(8).launch(&dev, 3, &mut values).unwrap();
    assert_eq!(values.to_vec().unwrap()[0], 96);
    for barriers in [1, 2] {
        found(include_kernel!(shift).grid(8).launch(&dev, barriers, &mut values), "shift", &["a race"]);
    }
}

#[kernel(cluster = 2, block = 32)]
fn swap_halves(bug: u32, y: Scatter<u32>) {
    let (tile, t) = (shared!([u32; 32]), gpu::thread_idx().x);
    if bug == 1 {
        cluster::arrive();
    }
    tile.store(t, gpu::global_idx().x as u32); // peer
    if bug == 2 {
        gpu::barrier()
    } else {
        cluster::wait()
    }
    let theirs = cluster::shared(tile, 1 - cluster::rank()).load(31 - t); // peer
    cluster::barrier();
    tile.store(t, theirs);
    y.store(gpu::global_idx().x, tile.load(t));
}

#[test]
fn a_cluster_orders_only_what_came_before_its_arrival() {
    let dev = cpu();
    let mut y = dev.zeros(256).unwrap();
    include_kernel!(swap_halves).grid(8).launch(&dev, 0, &mut y).unwrap();
    assert_eq!(y.to_vec().unwrap()[64], 127);
    for bug in [1, 2] {
        found(include_kernel!(swap_halves).grid(8).launch(&dev, bug, &mut y), "peer", &["a race"]);
    }
}
