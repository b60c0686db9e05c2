//! Flags, locks and scans, which order threads by fences and atomics.

#[cfg(test)]
use crate::expect::cpu;
use choir_rt::gpu::{Ordering, Scope};
use choir_rt::prelude::*;

tagged_in!("src/fences.rs");

/// Each block adds to what the one before it has left.
#[kernel(block = 32)]
fn chain(bug: u32, sums: Scatter<u32>, flags: Scatter<u32>) {
    let (i, block) = (gpu::global_idx().x, gpu::block_idx().x);
    if gpu::thread_idx().x == 0 && block > 0 {
        while flags.atomic_load(block - 1) == 0 {}
        match bug {
            1 => {}
            2 => gpu::fence(Ordering::Acquire, Scope::Block),
            _ => gpu::fence(Ordering::Acquire, Scope::Device),
        }
    }
    gpu::barrier();
    let before = if block > 0 { sums.load(i - 32) } else { 0 }; // chain
    if bug == 3 {
        gpu::fence(Ordering::Release, Scope::Device);
    }
    sums.store(i, before + 1); // chain
    if bug != 4 {
        gpu::barrier();
    }
    if gpu::thread_idx().x == 0 {
        match bug {
            3 | 5 => flags.atomic_store(block, 1),
            6 => {
                gpu::fence(Ordering::Release, Scope::Block);
                flags.atomic_store(block, 1);
            }
            _ => flags.atomic(block).ordering(Ordering::Release).store(1),
        }
    }
}

#[test]
fn a_flag_needs_a_release_after_the_data_and_an_acquire_both_of_the_device() {
    let dev = cpu();
    let mut sums = dev.zeros(32 * 500).unwrap();
    include_kernel!(chain).grid(500).launch(&dev, 0, &mut sums, &mut dev.zeros(500).unwrap()).unwrap();
    assert_eq!(sums.to_vec().unwrap().last(), Some(&500));
    for bug in 1..=6 {
        let launch = include_kernel!(chain).grid(2).launch(&dev, bug, &mut sums, &mut dev.zeros(2).unwrap());
        found(launch, "chain", &["a race", "of `sums`"]);
    }
}

/// As CUDA programs write it: all threads make the fence, and the last block resets the ticket.
#[kernel(block = 32)]
fn last_block(has_fence: bool, parts: Scatter<u32>, ticket: Scatter<u32>, total: Scatter<u32>) {
    let (is_last, t) = (shared!([u32; 1]), gpu::thread_idx().x);
    parts.store(gpu::global_idx().x, 1); // last
    if has_fence || t == 0 {
        gpu::fence(Ordering::SeqCst, Scope::Device);
    }
    gpu::barrier();
    if t == 0 {
        is_last.store(0, u32::from(ticket.fetch_add(0, 1) as usize == gpu::grid_dim().x - 1));
    }
    gpu::barrier();
    if is_last.load(0) != 0 {
        gpu::fence(Ordering::SeqCst, Scope::Device);
        let sum = gpu::block::sum((t..parts.len()).step_by(32).map(|i| parts.load(i)).sum::<u32>()); // last
        if t == 0 {
            total.store(0, sum);
            ticket.store(0, 0);
        }
    }
}

#[test]
fn the_last_block_sees_what_every_thread_has_fenced() {
    let dev = cpu();
    let [mut parts, mut ticket, mut total] = [32 * 300, 1, 1].map(|n| dev.zeros(n).unwrap());
    include_kernel!(last_block).grid(300).launch(&dev, true, &mut parts, &mut ticket, &mut total).unwrap();
    assert_eq!(total.to_vec().unwrap(), [32 * 300]);
    found(
        include_kernel!(last_block).grid(300).launch(&dev, false, &mut parts, &mut ticket, &mut total),
        "last",
        &["a race"],
    );
}

#[kernel(block = 32)]
fn locked(unlocking: u32, lock: Scatter<u32>, count: Scatter<u32>) {
    while lock.atomic(0).ordering(Ordering::Acquire).compare_exchange(0, 1).is_err() {}
    let old = count.load(0); // lock
    count.store(0, old + 1); // lock
    lock.atomic(0).ordering(if unlocking == 0 { Ordering::Release } else { Ordering::Relaxed }).store(0);
}

#[test]
fn a_lock_must_be_released() {
    let dev = cpu();
    let [mut lock, mut count] = [(); 2].map(|()| dev.zeros(1).unwrap());
    include_kernel!(locked).grid(20).launch(&dev, 0, &mut lock, &mut count).unwrap();
    assert_eq!(count.to_vec().unwrap(), [640]);
    found(include_kernel!(locked).grid(1).launch(&dev, 1, &mut lock, &mut count), "lock", &["element 0 of `count`"]);
}

/// Every block but the last reads, and all but `silent` say that they have. Then the last writes.
#[kernel(block = 1)]
fn readers(silent: usize, value: Scatter<u32>, done: Scatter<u32>) {
    let (block, readers) = (gpu::block_idx().x, gpu::grid_dim().x - 1);
    if block < readers {
        let seen = value.load(0); // readers
        done.atomic(0)
            .ordering(if block == silent { Ordering::Relaxed } else { Ordering::Release })
            .fetch_add(1 + seen);
    } else {
        while (done.atomic(0).ordering(Ordering::Acquire).load() as usize) < readers {}
        value.store(0, 1); // readers
    }
}

#[test]
fn one_reader_of_many_is_not_forgotten() {
    let dev = cpu();
    let launch = |silent| include_kernel!(readers).grid(9).launch(&dev, silent, &mut dev.zeros(1)?, &mut dev.zeros(1)?);
    launch(usize::MAX).unwrap();
    for silent in 0..8 {
        found(launch(silent), "readers", &[&format!("block ({silent}, 0, 0) reads")]);
    }
}

#[kernel(block = 64)]
fn hand_over(is_atomic: bool, y: Scatter<u32>) {
    let (cells, t) = (shared!([u32; 2]), gpu::thread_idx().x);
    if t == 0 {
        cells.store(1, 0);
    }
    gpu::barrier();
    if t == 63 {
        cells.store(0, 7);
        gpu::fence(Ordering::Release, Scope::Block);
        if is_atomic { cells.atomic_store(1, 1) } else { cells.store(1, 1) } // flag
    } else if t == 0 {
        while cells.atomic(1).ordering(Ordering::Acquire).load() == 0 {} // flag
        y.store(0, cells.load(0));
    }
}

#[test]
fn a_flag_within_a_block_must_be_atomic() {
    let dev = cpu();
    let mut y = dev.zeros(1).unwrap();
    include_kernel!(hand_over).grid(1).launch(&dev, true, &mut y).unwrap();
    assert_eq!(y.to_vec().unwrap(), [7]);
    found(include_kernel!(hand_over).grid(1).launch(&dev, false, &mut y), "flag", &["a race on element 1"]);
}
