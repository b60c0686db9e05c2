//! Warp operations, and what they order.

#[cfg(test)]
use crate::expect::cpu;
use choir_rt::gpu::warp::{self, Group};
use choir_rt::prelude::*;

tagged_in!("src/warps.rs");

#[kernel(block = 64)]
fn exchange(how: u32, distance: usize, y: Scatter<u32>) {
    let (tile, t) = (shared!([u32; 64]), gpu::thread_idx().x);
    tile.store(t, t as u32); // exchange
    match how {
        0 => warp::sync(),
        1 => Group::of(0xffff << (t & 16)).sync(),
        2 => _ = warp::any(true),
        _ => {}
    }
    y.store(t, tile.load(t ^ distance)); // exchange
}

#[test]
fn only_a_sync_orders_writes_and_only_among_its_lanes() {
    let dev = cpu();
    let launch = |how, distance| include_kernel!(exchange).grid(1).launch(&dev, how, distance, &mut dev.zeros(64)?);
    launch(0, 31).unwrap();
    launch(1, 15).unwrap();
    for (how, distance) in [(0, 32), (1, 16), (2, 1), (3, 1)] {
        found(launch(how, distance), "exchange", &["a race"]);
    }
}

#[kernel(block = 32)]
fn branch(bug: u32, y: Scatter<u32>) {
    let t = gpu::thread_idx().x;
    let takers = warp::ballot(t < 16);
    let mut sum = 0;
    if t < 16 {
        sum = match bug {
            0 => Group::of(takers).sum(1),
            1 => warp::sum(1),                      // skipped
            _ => Group::of(takers << 1 | 1).sum(1), // named
        };
    }
    y.store(t, sum); // skipped
}

#[test]
fn a_lane_may_not_skip_an_operation_that_waits_for_it() {
    let dev = cpu();
    let launch = |bug| include_kernel!(branch).grid(1).launch(&dev, bug, &mut dev.zeros(32)?);
    launch(0).unwrap();
    found(launch(1), "skipped", &["lane 16 does not arrive", "thread (0, 0, 0)", "thread (16, 0, 0)"]);
    found(launch(2), "named", &["lane 16 does not arrive"]);
}

#[kernel(block = 32)]
fn stuck(y: Scatter<u32>) {
    let t = gpu::thread_idx().x;
    if t.is_multiple_of(2) {
        y.store(t, warp::shuffle_xor(t as u32, 2)); // stuck
    }
    gpu::barrier(); // stuck
}

#[test]
fn a_lane_that_waits_elsewhere_does_not_arrive() {
    let dev = cpu();
    found(include_kernel!(stuck).grid(1).launch(&dev, &mut dev.zeros(32).unwrap()), "stuck", &["thread (1, 0, 0)"]);
}

#[kernel(block = 32)]
fn ragged(n: usize, width: usize, y: Scatter<u32>) {
    let t = gpu::thread_idx().x;
    if t >= n {
        return;
    }
    let (mut sum, mut step) = (1u32, width / 2);
    while step > 0 {
        sum = sum.wrapping_add(warp::shuffle_down(sum, step)); // ragged
        step /= 2;
    }
    let count = warp::sum(1);
    if t == 0 {
        y.store(0, sum.wrapping_add(count)); // ragged
    }
}

#[test]
fn a_shuffle_may_read_a_finished_lane_only_if_nothing_comes_of_it() {
    let dev = cpu();
    let mut y = dev.zeros(1).unwrap();
    include_kernel!(ragged).grid(1).launch(&dev, 16, 16, &mut y).unwrap();
    assert_eq!(y.to_vec().unwrap(), [32]);
    found(include_kernel!(ragged).grid(1).launch(&dev, 20, 32, &mut y), "ragged", &["does not arrive"]);
}

#[kernel(block = 32)]
fn from_last(n: usize, is_index: bool, y: Scatter<f32>) {
    let t = gpu::thread_idx().x;
    if t >= n {
        return;
    }
    let last = warp::shuffle(t, 31) % 32;
    if is_index {
        y.fetch_add(last, 1.0); // index
    } else {
        y.store(t, (last as f32).exp()); // function
    }
}

#[test]
fn a_finished_lanes_value_is_followed_through_functions_and_into_indices() {
    let dev = cpu();
    let launch = |n, is_index| include_kernel!(from_last).grid(1).launch(&dev, n, is_index, &mut dev.zeros(32)?);
    for (is_index, tag) in [(true, "index"), (false, "function")] {
        launch(32, is_index).unwrap();
        found(launch(20, is_index), tag, &["lane 31 does not arrive"]);
    }
}

#[kernel(block = 128)]
fn reduce(x: &[u32], y: Scatter<u32>) {
    let (parts, t) = (shared!([u32; 4]), gpu::thread_idx().x);
    // All lanes write the same.
    parts.store(warp::id(), warp::sum(x[t]));
    gpu::barrier();
    if t < 32 {
        let total = warp::sum(if t < 4 { parts.load(t) } else { 0 });
        if t == 0 {
            parts.store(3, total);
        }
    }
    gpu::barrier();
    y.store(t, parts.load(3));
}

#[test]
fn the_usual_reduction_passes() {
    let dev = cpu();
    let mut y = dev.zeros(128).unwrap();
    include_kernel!(reduce).grid(1).launch(&dev, &dev.upload(&[2; 128]).unwrap(), &mut y).unwrap();
    assert_eq!(y.to_vec().unwrap(), [256; 128]);
}
