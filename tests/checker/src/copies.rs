//! Asynchronous copies, and tiles.

#[cfg(test)]
use crate::expect::cpu;
use choir_rt::gpu::copy;
use choir_rt::gpu::matrix::{Layout, Sums};
use choir_rt::prelude::*;

tagged_in!("src/copies.rs");

#[kernel(block = 32)]
fn pipeline(bug: u32, x: &[u32], y: Scatter<u32>) {
    let (stages, t) = (shared!([u32; 64]), gpu::thread_idx().x);
    for stage in 0..2 {
        copy::element(stages, stage * 32 + t, x, stage * 32 + t); // copy
        if bug != 1 {
            copy::commit();
        }
    }
    if bug == 2 {
        copy::wait::<2>()
    } else {
        copy::wait::<1>()
    }
    if bug != 3 {
        gpu::barrier();
    }
    let stage = usize::from(bug == 4);
    y.store(t, stages.load(stage * 32 + 31 - t)); // copy
}

#[test]
fn a_copy_needs_a_commit_a_wait_for_its_group_and_a_barrier() {
    let dev = cpu();
    let (x, mut y) = (dev.upload(&Vec::from_iter(0..64)).unwrap(), dev.zeros(32).unwrap());
    include_kernel!(pipeline).grid(1).launch(&dev, 0, &x, &mut y).unwrap();
    assert_eq!(y.to_vec().unwrap()[0], 31);
    for bug in 1..=4 {
        found(include_kernel!(pipeline).grid(1).launch(&dev, bug, &x, &mut y), "copy", &["asynchronous copy"]);
    }
}

#[kernel(block = 32)]
fn transpose(has_sync: bool, y: Scatter<f32>) {
    let tile = shared!([f32; 256]);
    Sums::from_fn(|row, column| (16 * row + column) as f32).store(tile, 0, Layout::RowMajor(16)); // tile
    if has_sync {
        gpu::warp::sync();
    }
    let across = Sums::<f32>::load(tile, 0, Layout::ColumnMajor(16)); // tile
    across.store(y, 0, Layout::RowMajor(16));
}

#[test]
fn a_tiles_elements_are_followed() {
    let dev = cpu();
    let mut y = dev.zeros(256).unwrap();
    include_kernel!(transpose).grid(1).launch(&dev, true, &mut y).unwrap();
    assert_eq!(y.to_vec().unwrap()[1], 16.0);
    found(include_kernel!(transpose).grid(1).launch(&dev, false, &mut y), "tile", &["a race"]);
}
