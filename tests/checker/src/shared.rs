//! Shared memory, and barriers.

#[cfg(test)]
use crate::expect::cpu;
use choir_rt::Vector;
use choir_rt::prelude::*;

tagged_in!("src/shared.rs");

#[kernel(block = 64)]
fn rotate(by: usize, has_barrier: bool, y: Scatter<u32>) {
    let (tile, t) = (shared!([u32; 64]), gpu::thread_idx().x); // rotate
    tile.store(t, t as u32); // rotate
    if has_barrier {
        gpu::barrier();
    }
    y.store(t, tile.load((t + by) % 64)); // rotate
}

#[test]
fn a_missing_barrier_is_a_race_whichever_access_ran_first() {
    let dev = cpu();
    let mut y = dev.zeros(64).unwrap();
    let mut launch = |by, has_barrier| include_kernel!(rotate).grid(1).launch(&dev, by, has_barrier, &mut y);
    let words = [
        "`choir_checker_tests::shared::rotate`",
        "a race on element 1 of the shared array",
        "thread (1, 0, 0) of block (0, 0, 0) writes",
        "thread (0, 0, 0) of block (0, 0, 0) reads",
    ];
    println!("{}", found(launch(1, false), "rotate", &words));
    found(launch(63, false), "rotate", &["a race"]);
    launch(0, false).unwrap();
    launch(1, true).unwrap();
    assert_eq!(y.to_vec().unwrap()[62..], [63, 0]);
}

#[kernel(block = (8, 8))]
fn tiled(has_second_barrier: bool, x: &[f32], y: Scatter<f32>) {
    let (tile, t) = (shared!([[f32; 9]; 8]), gpu::thread_idx());
    let mut sum = 0.0;
    for step in 0..2 {
        tile.row(t.y).store(t.x, x[step * 64 + t.y * 8 + t.x]); // tiled
        gpu::barrier();
        sum += (0..8).map(|k| tile.load(t.y)[k] * tile.row(k).load(t.x)).sum::<f32>(); // tiled
        if has_second_barrier {
            gpu::barrier();
        }
    }
    y.store(t.y * 8 + t.x, sum);
}

#[test]
fn a_tile_may_not_be_refilled_while_it_is_read_even_with_the_same_values() {
    let dev = cpu();
    let (x, mut y) = (dev.upload(&[1.0; 128]).unwrap(), dev.zeros(64).unwrap());
    found(include_kernel!(tiled).grid(1).launch(&dev, false, &x, &mut y), "tiled", &["a race"]);
    include_kernel!(tiled).grid(1).launch(&dev, true, &x, &mut y).unwrap();
    assert_eq!(y.to_vec().unwrap(), [16.0; 64]);
}

#[kernel(block = 8)]
fn padded(rows: usize, y: Scatter<u32>) {
    let (tile, t) = (shared!([[u32; 9]; 8]), gpu::thread_idx().x);
    (0..rows).for_each(|row| tile.row(row).store(t, 1));
    gpu::barrier();
    let row = tile.load(t); // padded
    y.store(t, row[t / 2] + row[t / 2 + 1]);
}

#[test]
fn a_rows_padding_need_not_be_written() {
    let dev = cpu();
    let launch = |rows| include_kernel!(padded).grid(1).launch(&dev, rows, &mut dev.zeros(8)?);
    launch(8).unwrap();
    found(launch(7), "padded", &["nothing has written element 63"]);
}

#[kernel]
fn histogram(bug: u32, bins: Shared<u32>, keys: &[u32], counts: Scatter<u32>) {
    let t = gpu::thread_idx().x;
    if t < bins.len() && bug != 1 {
        bins.store(t, 0); // early
    }
    if bug != 2 {
        gpu::barrier();
    }
    let key = keys[gpu::global_idx().x] as usize;
    if bug == 3 {
        bins.store(key, bins.load(key) + 1); // plain
    } else {
        bins.fetch_add(key, 1); // add
    }
    if bug != 4 {
        gpu::barrier();
    }
    if t < bins.len() {
        counts.fetch_add(t, bins.load(t)); // late
    }
}

#[test]
fn a_histogram_needs_zeros_atomics_and_both_barriers() {
    let dev = cpu();
    let keys = dev.upload(&Vec::from_iter((0..256).map(|i| (i * 7 + 3) % 16))).unwrap();
    let mut counts = dev.zeros(16).unwrap();
    let mut launch = |bug| include_kernel!(histogram).grid(4).block(64).launch(&dev, bug, 16, &keys, &mut counts);
    launch(0).unwrap();
    found(launch(1), "add", &["nothing has written element 3 of `bins`"]);
    found(launch(2), "early", &["a race", "writes it atomically"]);
    found(launch(3), "plain", &["a race on element 3 of `bins`"]);
    found(launch(4), "late", &["a race", "writes it atomically"]);
}

#[kernel(block = 32)]
fn pack(written: usize, has_barrier: bool, y: Scatter<Vector<u32, 4>>) {
    let (words, t) = (shared!([Vector<u32, 4>; 2]), gpu::thread_idx().x);
    if t < written {
        words.cast::<u8>().store(t, t as u8); // cast
    }
    if has_barrier {
        gpu::barrier();
    }
    if t < 2 {
        y.store(t, words.load(t)); // cast
    }
}

#[test]
fn neighbouring_bytes_are_apart_and_a_cast_sees_them_all() {
    let dev = cpu();
    let mut y = dev.zeros(2).unwrap();
    let mut launch = |written, has_barrier| include_kernel!(pack).grid(1).launch(&dev, written, has_barrier, &mut y);
    launch(32, true).unwrap();
    found(launch(32, false), "cast", &["a race"]);
    let report = launch(31, true).unwrap_err().to_string();
    assert!(report.contains("nothing has written element 31 of"), "{report}");
}

#[kernel(block = 32)]
fn unused(bug: u32, n: usize, y: Scatter<u32>) {
    let (tile, t) = (shared!([u32; 32]), gpu::thread_idx().x);
    if t >= n {
        return;
    }
    tile.store(t, 1);
    if bug == 1 {
        tile.store(0, t as u32 + 2);
        tile.store(0, 1);
    }
    gpu::barrier();
    if bug == 2 {
        let _ = tile.load(31); // dropped
    }
    y.store(t, tile.load(n - 1 - t));
}

#[test]
fn accesses_that_an_optimiser_would_drop_are_checked_and_threads_may_leave() {
    let dev = cpu();
    let mut y = dev.zeros(32).unwrap();
    let mut launch = |bug| include_kernel!(unused).grid(1).launch(&dev, bug, 20, &mut y);
    launch(0).unwrap();
    assert!(launch(1).unwrap_err().to_string().contains("a race on element 0"));
    found(launch(2), "dropped", &["nothing has written element 31"]);
}

#[kernel(block = 64)]
fn two_barriers(y: Scatter<u32>) {
    let t = gpu::thread_idx().x;
    if t < 40 {
        gpu::barrier(); // apart
        y.store(t, 1);
    } else {
        y.store(t, 2);
        gpu::barrier(); // apart
    }
}

#[test]
fn threads_at_different_barriers_are_both_named() {
    let dev = cpu();
    let launch = include_kernel!(two_barriers).grid(1).launch(&dev, &mut dev.zeros(64).unwrap());
    found(launch, "apart", &["wait at another barrier"]);
}
