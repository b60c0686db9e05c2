//! The same kinds of bug in an `.mlir` file.

use crate::expect::cpu;
use choir_rt::prelude::*;

tagged_in!("kernels/bugs.mlir");

#[test]
fn a_missing_barrier() {
    let (dev, kernel) = (cpu(), include_kernel!("kernels/bugs.mlir", reverse).grid(1).block(64));
    let mut y = dev.zeros::<i32>(64).unwrap();
    // SAFETY: the checker stops what would go wrong.
    let mut launch = |bug| unsafe { kernel.launch(&dev, bug, y.memref_mut([64])?) };
    found(launch(1), "reverse", &["a race", "a shared array of 256 bytes"]);
    launch(0).unwrap();
    assert_eq!(y.to_vec().unwrap(), [63 * 32; 64]);
}

#[test]
fn a_column_past_its_row() {
    let (dev, kernel) = (cpu(), include_kernel!("kernels/bugs.mlir", rows).grid(3).block(8));
    // SAFETY: the checker stops what would go wrong.
    let launch = |bug| unsafe { kernel.launch(&dev, bug, dev.zeros::<f32>(32)?.memref_mut([4, 8])?) };
    launch(0).unwrap();
    found(launch(1), "column", &["index 8 is out of bounds for axis 1 of size 8", "thread (7, 0, 0)"]);
}

#[test]
fn a_vector_that_ends_past_its_buffer() {
    let (dev, kernel) = (cpu(), include_kernel!("kernels/bugs.mlir", vectors).grid(1).block(4));
    let [x, mut y] = [(); 2].map(|()| dev.zeros::<f32>(16).unwrap());
    // SAFETY: the checker stops what would go wrong.
    let mut launch = |bug| unsafe { kernel.launch(&dev, bug, x.memref([16])?, y.memref_mut([16])?) };
    launch(0).unwrap();
    found(launch(1), "tail", &["element 13 of `arg1` is out of bounds, for an access of 16 bytes"]);
}

#[test]
fn an_unused_plain_read_beside_atomics() {
    let (dev, kernel) = (cpu(), include_kernel!("kernels/bugs.mlir", products).grid(3).block(4));
    // SAFETY: the checker stops what would go wrong.
    let launch = |bug| unsafe { kernel.launch(&dev, bug, dev.zeros::<f32>(4)?.memref_mut([2, 2])?) };
    launch(0).unwrap();
    found(launch(1), "peek", &["a race on element [1, 1] of `arg1`"]);
}

#[test]
fn a_copy_that_nothing_waits_for() {
    let (dev, kernel) = (cpu(), include_kernel!("kernels/bugs.mlir", copies).grid(1).block(32));
    let [x, mut y] = [(); 2].map(|()| dev.zeros::<f32>(32).unwrap());
    // SAFETY: the checker stops what would go wrong.
    let mut launch = |bug| unsafe { kernel.launch(&dev, bug, x.memref([32])?, y.memref_mut([32])?) };
    launch(0).unwrap();
    found(launch(1), "copy", &["asynchronous copy"]);
}

#[test]
fn a_shuffle_in_a_branch() {
    let (dev, kernel) = (cpu(), include_kernel!("kernels/bugs.mlir", lanes).grid(1).block(32));
    // SAFETY: the checker stops what would go wrong.
    let launch = |bug| unsafe { kernel.launch(&dev, bug, dev.zeros::<i32>(32)?.memref_mut([32])?) };
    launch(0).unwrap();
    found(launch(2), "lanes", &["lane 0 does not arrive"]);
}

#[test]
fn arithmetic_that_has_no_result() {
    let (dev, kernel) = (cpu(), include_kernel!("kernels/bugs.mlir", arithmetic).grid(1).block(1));
    // SAFETY: the checker stops what would go wrong.
    let launch = |bug| unsafe { kernel.launch(&dev, bug, dev.zeros::<i32>(1)?.memref_mut([1])?) };
    launch(0).unwrap();
    found(launch(i32::MAX), "flags", &["overflows"]);
    found(launch(-1), "divisor", &["divided by zero"]);
}
