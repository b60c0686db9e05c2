//! Threads and blocks that wait for one another.

use choir_rt::gpu::{Ordering, Scope, warp};
use choir_rt::prelude::*;

const WAYS: u32 = 8;

#[inline(never)]
fn is_set(flag: Scatter<u32>) -> bool {
    flag.atomic_load(0) != 0
}

/// The first warp of each block waits for the grid's last thread. It keeps an address within `table` meanwhile.
const POLLING_AT: u32 = line!();
#[kernel(block = 128)]
fn polling(way: u32, sets: bool, table: [u32; 5], cells: Scatter<u32>) {
    let (t, mut rounds) = (gpu::thread_idx().x, 0u32);
    let entry = &table[t % 5];
    match way {
        _ if t >= 32 => {}
        0 => {
            while cells.atomic_load(0) == 0 {
                rounds = rounds.wrapping_add(1);
            }
        }
        1 => while cells.compare_exchange(0, 7, 7).is_err() {},
        2 => while cells.fetch_add(0, 0) == 0 {},
        3 => while cells.atomic(0).update(|value| value) == 0 {},
        4 => while !is_set(cells) {},
        5 => while !warp::Group::of(u32::MAX.into()).any(t == 3 && cells.atomic_load(0) != 0) {},
        6 => while cells.load(0) == 0 {},
        _ => {
            while cells.load(0) == 0 {
                gpu::fence(Ordering::Acquire, Scope::Device);
            }
        }
    }
    cells.fetch_max(2, rounds);
    cells.fetch_add(1, if t < 32 { *entry } else { 0 });
    if gpu::global_idx().x == gpu::grid_dim().x * 128 - 1 {
        assert!(sets || way == 0, "instead of setting");
        cells.atomic_store(0, if sets { 7 } else { 0 });
    }
}

/// Each step adds to every element the one of the next block.
#[kernel(block = 64)]
fn in_steps(steps: u32, first: Scatter<u32>, second: Scatter<u32>, arrivals: Scatter<u32>) {
    let (i, blocks) = (gpu::global_idx().x, gpu::grid_dim().x as u32);
    let (mut from, mut to) = (first, second);
    for step in 1..=steps {
        to.store(i, from.load((i + 64) % from.len()) + from.load(i));
        gpu::barrier();
        if gpu::thread_idx().x == 0 {
            arrivals.atomic(0).ordering(Ordering::Release).fetch_add(1);
            while arrivals.atomic(0).ordering(Ordering::Acquire).load() < step * blocks {
                std::hint::spin_loop();
            }
        }
        gpu::barrier();
        (from, to) = (to, from);
    }
}

/// The form of docs/device-operations.md.
fn with_lock(lock: Scatter<u32>, mut section: impl FnMut()) {
    let mut done = false;
    while !done {
        if lock.atomic(0).ordering(Ordering::Acquire).compare_exchange(0, 1).is_ok() {
            section();
            lock.atomic(0).ordering(Ordering::Release).store(0);
            done = true;
        }
        std::hint::spin_loop();
    }
}

fn count_under_lock(cells: Scatter<u32>) {
    cells.store(1, cells.load(1) + 1);
    cells.fetch_add(2, 1);
}

#[kernel(block = 128)]
pub fn locked(cells: Scatter<u32>) {
    with_lock(cells, || count_under_lock(cells));
}

#[kernel(block = 128)]
pub fn plainly_locked(cells: Scatter<u32>) {
    while cells.atomic(0).ordering(Ordering::Acquire).compare_exchange(0, 1).is_err() {}
    count_under_lock(cells);
    cells.atomic(0).ordering(Ordering::Release).store(0);
}

/// Block 0 polls a flag that it sets itself, once it has counted far enough, and the others wait for it.
#[kernel(block = 1, targets(cpu))]
fn searching(rounds: u64, cells: Scatter<u32>) {
    let mut count = 0;
    while cells.atomic_load(0) == 0 {
        count += u64::from(gpu::block_idx().x == 0);
        if count == rounds {
            cells.atomic_store(0, 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: [u32; 5] = [1, 2, 3, 4, 5];

    fn cpu() -> Device {
        Device::open("cpu").unwrap()
    }

    fn poll(dev: &Device, way: u32, sets: bool, blocks: usize) -> choir_rt::Result<u32> {
        let mut cells = dev.zeros(3)?;
        include_kernel!(polling).grid(blocks).launch(dev, way, sets, TABLE, &mut cells)?;
        Ok(cells.to_vec()?[1])
    }

    #[test]
    fn a_warp_waits_for_a_later_one_whatever_it_polls() {
        let each: u32 = (0..32).map(|t| TABLE[t % 5]).sum();
        // The last two poll with plain loads, which is a race.
        for way in 0..if crate::is_checked(include_kernel!(polling)) { WAYS - 2 } else { WAYS } {
            assert_eq!(poll(&crate::device(), way, true, 1).unwrap(), each, "way {way}");
            assert_eq!(poll(&cpu(), way, true, 20).unwrap(), 20 * each, "way {way}");
        }
    }

    fn pass_barriers(dev: &Device, blocks: usize) {
        let n = blocks * 64;
        let mut expected: Vec<u32> = (0..n as u32).collect();
        let (mut first, mut second) = (dev.upload(&expected).unwrap(), dev.zeros(n).unwrap());
        let kernel = include_kernel!(in_steps).grid(blocks);
        kernel.launch(dev, 4, &mut first, &mut second, &mut dev.zeros(1).unwrap()).unwrap();
        for _ in 0..4 {
            expected = (0..n).map(|i| expected[(i + 64) % n] + expected[i]).collect();
        }
        assert_eq!(first.to_vec().unwrap(), expected, "{blocks} blocks");
    }

    #[test]
    fn a_barrier_across_the_grid_needs_no_worker_for_each_block() {
        pass_barriers(&crate::device(), 2);
        let on_cpu = || [2, 8, 500].into_iter().for_each(|blocks| pass_barriers(&cpu(), blocks));
        on_cpu();
        for workers in [1, 3] {
            rayon::ThreadPoolBuilder::new().num_threads(workers).build().unwrap().install(on_cpu);
        }
    }

    #[test]
    fn a_lock_admits_one_thread_at_a_time() {
        let dev = crate::device();
        let mut cells = dev.zeros(3).unwrap();
        include_kernel!(locked).grid(3).launch(&dev, &mut cells).unwrap();
        include_kernel!(plainly_locked).grid(3).launch(&dev, &mut cells).unwrap();
        assert_eq!(cells.to_vec().unwrap(), [0, 2 * 3 * 128, 2 * 3 * 128]);
    }

    /// Only on the CPU: a GPU hangs.
    #[test]
    fn the_cpu_reports_a_wait_that_nothing_ends() {
        let error = poll(&cpu(), 0, false, 5).unwrap_err().to_string();
        assert!(error.contains(&format!("waits.rs:{}:", POLLING_AT + 8)) && error.contains("never ends"), "{error}");
        let error = poll(&cpu(), 1, false, 5).unwrap_err().to_string();
        assert!(error.contains("instead of setting"), "{error}");
    }

    /// It takes longer than the runtime waits for blocks that get nowhere.
    #[test]
    fn a_loop_that_counts_is_not_taken_for_an_endless_wait() {
        let dev = cpu();
        for rounds in (20..).map(|power| 1 << power) {
            let (start, mut cells) = (std::time::Instant::now(), dev.zeros(1).unwrap());
            include_kernel!(searching).grid(3).launch(&dev, rounds, &mut cells).unwrap();
            assert_eq!(cells.to_vec().unwrap(), [1]);
            if start.elapsed().as_secs_f32() > 2.2 {
                break;
            }
        }
    }
}
