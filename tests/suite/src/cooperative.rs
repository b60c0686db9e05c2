//! Kernels whose blocks meet at `grid_barrier`.

use choir_rt::gpu::{Ordering, block};
use choir_rt::prelude::*;
use choir_rt::{ErrorKind, Result};

#[kernel(cooperative, block = 32)]
fn step(values: Scatter<u32>) {
    let i = gpu::global_idx().x;
    let next = values.load((i + 33) % values.len());
    gpu::grid_barrier();
    values.store(i, next + 1);
}

fn stepped(values: &[u32]) -> Vec<u32> {
    (0..values.len()).map(|i| values[(i + 33) % values.len()] + 1).collect()
}

fn counting(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}

fn cpu() -> Device {
    Device::open("cpu").unwrap()
}

#[test]
fn no_thread_passes_before_all_have_come() -> Result<()> {
    for (dev, blocks) in [(crate::device(), 1), (crate::device(), 7), (cpu(), 20_000)] {
        let mut values = dev.upload(&counting(32 * blocks))?;
        include_kernel!(step).grid(blocks).launch(&dev, &mut values)?;
        assert!(values.to_vec()? == stepped(&counting(32 * blocks)), "{blocks} blocks");
    }
    Ok(())
}

#[test]
fn it_runs_on_streams_and_in_graphs() -> Result<()> {
    let (dev, kernel) = (crate::device(), include_kernel!(step).grid(3));
    let (mut first, mut second) = (dev.upload(&counting(96))?, dev.upload(&counting(96))?);
    kernel.launch(&dev.stream()?, &mut first)?;
    kernel.launch(&dev.stream()?, &mut second)?;
    let graph = dev.record(|graph| {
        kernel.launch(graph, &mut first)?;
        kernel.launch(graph, &mut second)?;
        kernel.launch(graph, &mut first)
    })?;
    graph.replay(&dev)?;
    graph.replay(&dev.stream()?)?;
    let after = |steps| (0..steps).fold(counting(96), |values, _| stepped(&values));
    assert_eq!((first.to_vec()?, second.to_vec()?), (after(5), after(3)));
    Ok(())
}

#[test]
fn a_grid_that_a_gpu_cannot_hold_is_refused_with_the_most_that_it_can() -> Result<()> {
    let dev = crate::device();
    let most = include_kernel!(step).info(&dev)?.max_resident_blocks(32, 0)?;
    let mut values = dev.upload(&counting(32 * most))?;
    include_kernel!(step).grid(most).launch(&dev, &mut values)?;
    assert!(values.to_vec()? == stepped(&counting(32 * most)));
    if dev.backend() != choir_rt::Backend::Cpu {
        let kernel = include_kernel!(step).grid(most + 1);
        let recorded = dev.record(|graph| kernel.launch(graph, &mut values)).map(drop);
        for error in [recorded.unwrap_err(), kernel.launch(&dev, &mut values).unwrap_err()] {
            assert!(error.to_string().contains(&format!("at most {most} ")), "{error}");
        }
    }
    Ok(())
}

/// The barrier is in a helper, in a loop. The same address is loaded on both of its sides.
#[inline(never)]
fn exchange(values: Scatter<u32>, i: usize, value: u32) -> u32 {
    let there = (i + 70) % values.len();
    let old = values.load(there);
    gpu::grid_barrier();
    values.store(i, value);
    gpu::grid_barrier();
    old ^ values.load(there) << 1
}

#[kernel(cooperative)]
fn rounds(count: usize, values: Scatter<u32>, results: Scatter<[u32; 4]>) {
    let (size, grid, at) = (gpu::block_dim(), gpu::grid_dim(), gpu::block_idx());
    let (t, threads) = (gpu::thread_idx().y * size.x + gpu::thread_idx().x, size.x * size.y);
    let i = ((at.z * grid.y + at.y) * grid.x + at.x) * threads + t;
    let (tile, mut history) = (shared!([u32; 128]), [i as u32; 4]);
    for round in 0..count {
        tile.store(t, history[round % 4]);
        let got = exchange(values, i, history[(round + 3) % 4] + 1);
        history[round % 4] = tile.load(threads - 1 - t) + block::sum(got % 8) + got;
    }
    results.store(i, history);
}

#[test]
fn shared_memory_and_locals_last_through_barriers_in_a_loop() -> Result<()> {
    let dev = crate::device();
    for (grid, block, count) in [((3, 1, 1), (128, 1), 6), ((2, 2, 2), (11, 7), 5), ((5, 1, 1), (1, 1), 3)] {
        let threads = block.0 * block.1;
        let len = grid.0 * grid.1 * grid.2 * threads;
        let (mut values, mut results) = (dev.zeros(len)?, dev.zeros(len)?);
        include_kernel!(rounds).grid(grid).block(block).launch(&dev, count, &mut values, &mut results)?;

        let (mut values, mut histories) = (vec![0; len], Vec::from_iter((0..len as u32).map(|i| [i; 4])));
        for round in 0..count {
            let tiles = Vec::from_iter(histories.iter().map(|history| history[round % 4]));
            let next = Vec::from_iter(histories.iter().map(|history| history[(round + 3) % 4] + 1));
            let got = Vec::from_iter((0..len).map(|i| values[(i + 70) % len] ^ next[(i + 70) % len] << 1));
            for (i, history) in histories.iter_mut().enumerate() {
                let first = i - i % threads;
                let sum: u32 = got[first..][..threads].iter().map(|got| got % 8).sum();
                history[round % 4] = sum + got[i] + tiles[first + threads - 1 - i % threads];
            }
            values = next;
        }
        assert_eq!(results.to_vec()?, histories, "{grid:?} of {block:?}");
    }
    Ok(())
}

#[kernel(cooperative)]
fn less_total(x: &[u32], total: Scatter<u32>, y: Out<u32>) {
    let threads = gpu::grid_dim().x * gpu::block_dim().x;
    let sum = block::sum((gpu::global_idx().x..x.len()).step_by(threads).map(|i| x[i]).sum::<u32>());
    if gpu::thread_idx().x == 0 {
        total.fetch_add(0, sum);
    }
    gpu::grid_barrier();
    for (i, y) in y {
        *y = total.load(0) - x[i];
    }
}

#[test]
fn a_default_grid_fits_the_device() -> Result<()> {
    let dev = crate::device();
    let most = include_kernel!(less_total).info(&dev)?.max_resident_blocks(256, 0)?;
    for len in [1, 1000, 256 * most + 77] {
        let x = Vec::from_iter((0..len as u32).map(|i| i % 100));
        let (total, mut y) = (x.iter().sum::<u32>(), dev.zeros(len)?);
        include_kernel!(less_total).launch(&dev, &dev.upload(&x)?, &mut dev.zeros(1)?, &mut y)?;
        assert!(y.to_vec()?.into_iter().eq(x.iter().map(|x| total - x)), "{len} elements");
    }
    Ok(())
}

/// With a smaller grid, a thread would come to its second element after the barrier.
#[kernel(cooperative)]
fn mirrored(scratch: Scatter<u32>, y: Out<u32>) {
    for (i, y) in y {
        scratch.store(i, i as u32 + 1);
        gpu::grid_barrier();
        *y = scratch.load(scratch.len() - 1 - i);
    }
}

#[test]
fn a_barrier_in_a_loop_over_an_output_has_a_thread_for_each_element() -> Result<()> {
    let mirror = |dev: &Device, len: usize| {
        let mut y = dev.zeros(len)?;
        include_kernel!(mirrored).launch(dev, &mut dev.zeros(len)?, &mut y)?;
        assert!(y.to_vec()?.into_iter().eq((1..=len as u32).rev()), "{len} elements");
        Result::Ok(())
    };
    let dev = crate::device();
    mirror(&dev, 1000)?;
    mirror(&cpu(), 300_001)?;
    if dev.backend() != choir_rt::Backend::Cpu {
        let most = include_kernel!(mirrored).info(&dev)?.max_resident_blocks(256, 0)?;
        let error = mirror(&dev, 256 * most + 1).unwrap_err().to_string();
        assert!(error.contains("inside a loop over an `Out`"), "{error}");
    }
    Ok(())
}

/// Each thread takes part in `stays[i]` rounds, and counts the marks that it sees after each.
#[kernel(cooperative, block = 96)]
fn leavers(stays: &[u32], last_mark: u32, panics: bool, marks: Scatter<u32>, seen: Scatter<u32>) {
    let i = gpu::global_idx().x;
    for round in 0..stays[i] as usize {
        marks.fetch_add(round, 1);
        gpu::grid_barrier();
        seen.store(i, seen.load(i) + marks.load(round));
    }
    assert!(!panics || stays[i] == 4, "thread {i} left early");
    marks.fetch_add(stays[i] as usize, last_mark);
}

const LEAVERS: usize = 4 * 96;

/// Whole blocks, whole warps, first threads and scattered threads leave early.
fn departures() -> [Vec<u32>; 4] {
    let rounds: [fn(usize) -> usize; 4] = [
        |i| [0, 4, 1, 3][i / 96],
        |i| [0, 2, 4, 1, 3][i / 32 % 5],
        |i| if i % 96 == 0 { i / 96 } else { 4 },
        |i| i * 7 % 5,
    ];
    rounds.map(|of| (0..LEAVERS).map(|i| of(i) as u32).collect())
}

#[test]
fn a_thread_that_has_finished_counts_as_having_arrived() -> Result<()> {
    let dev = crate::device();
    // A lane that has left the loop may wait for its warp, so only a whole block is sure to have left its last mark.
    for (stays, last_mark) in departures().into_iter().zip([1000, 0, 0, 0]) {
        let (on_device, mut seen) = (dev.upload(&stays)?, dev.zeros(LEAVERS)?);
        include_kernel!(leavers).grid(4).launch(&dev, &on_device, last_mark, false, &mut dev.zeros(5)?, &mut seen)?;
        let marks =
            |round| stays.iter().map(|&it| u32::from(it > round) + last_mark * u32::from(it == round)).sum::<u32>();
        assert_eq!(seen.to_vec()?, Vec::from_iter(stays.iter().map(|&rounds| (0..rounds).map(marks).sum::<u32>())));
    }
    Ok(())
}

#[test]
fn a_panic_is_reported_and_hangs_nothing() -> Result<()> {
    let dev = crate::device();
    for stays in departures() {
        let (stays, mut seen) = (dev.upload(&stays)?, dev.zeros(LEAVERS)?);
        include_kernel!(leavers).grid(4).launch(&dev, &stays, 0, true, &mut dev.zeros(5)?, &mut seen)?;
        let error = seen.to_vec().unwrap_err();
        assert!(error.kind() == ErrorKind::Panic && error.to_string().contains("left early"), "{error}");
    }
    Ok(())
}

/// Odd blocks wait at another barrier than even ones, and the first block waits for the last by itself.
#[kernel(cooperative, block = 64)]
fn apart(cells: Scatter<u32>) {
    let (at, blocks) = (gpu::block_idx().x, gpu::grid_dim().x);
    if at % 2 == 0 {
        cells.fetch_add(0, 1);
        gpu::grid_barrier();
        cells.fetch_add(2, cells.load(1));
    } else {
        cells.fetch_add(1, 1);
        gpu::grid_barrier();
        cells.fetch_add(2, cells.load(0));
    }
    if at == blocks - 1 {
        cells.atomic(3).ordering(Ordering::Release).store(1);
    }
    while at == 0 && cells.atomic(3).ordering(Ordering::Acquire).load() == 0 {
        gpu::nanosleep(100);
    }
    gpu::grid_barrier();
    cells.fetch_add(4, cells.load(3));
}

#[test]
fn blocks_meet_at_different_calls_and_may_wait_in_between() -> Result<()> {
    let dev = crate::device();
    let mut cells = dev.zeros(5)?;
    include_kernel!(apart).grid(5).launch(&dev, &mut cells)?;
    assert_eq!(cells.to_vec()?, [192, 128, 2 * 192 * 128, 1, 320]);
    Ok(())
}

#[test]
fn loads_after_a_barrier_bypass_the_cache_that_ignores_writes() {
    assert!(!crate::ptx(include_kernel!(rounds), "sm_90").contains("ld.global.nc"));
}
