//! Clusters of blocks.

use choir_rt::gpu::cluster;
use choir_rt::prelude::*;
use choir_rt::{Backend, ErrorKind, Result};

/// The chosen device if it has clusters, and otherwise the CPU.
fn device() -> Device {
    let dev = crate::device();
    let number = dev.properties().architecture.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok());
    if number >= Some(90) { dev } else { Device::open("cpu").unwrap() }
}

#[kernel(cluster = (2, 3, 1), block = 1)]
fn places(out: Scatter<[usize; 7]>) {
    let (at, grid, own, size) = (gpu::block_idx(), gpu::grid_dim(), cluster::block_idx(), cluster::dim());
    let cell = shared!([usize; 1]);
    cell.store(0, at.y * grid.x + at.x);
    cluster::barrier();
    let last = cluster::shared(cell, 5).load(0);
    out.store(cell.load(0), [cluster::rank(), cluster::size(), own.x, own.y, size.x, size.y, last]);
}

#[test]
fn a_block_knows_its_place_in_its_cluster() -> Result<()> {
    let dev = device();
    let mut out = dev.zeros(24)?;
    include_kernel!(places).grid((4, 6)).launch(&dev, &mut out)?;
    for (i, facts) in out.to_vec()?.into_iter().enumerate() {
        let (x, y) = (i % 4, i / 4);
        assert_eq!(facts, [y % 3 * 2 + x % 2, 6, x % 2, y % 3, 2, 3, (y / 3 * 3 + 2) * 4 + x / 2 * 2 + 1]);
    }
    let error = include_kernel!(places).grid((4, 5)).launch(&dev, &mut out).unwrap_err().to_string();
    assert!(error.contains("no multiple of the kernel's cluster (2, 3, 1); (4, 6, 1) is"), "{error}");
    Ok(())
}

#[test]
fn a_gpu_without_clusters_says_so() -> Result<()> {
    let dev = crate::device();
    if dev.backend() != Backend::Cpu && device().backend() == Backend::Cpu {
        let error = include_kernel!(places).grid((2, 3)).launch(&dev, &mut dev.zeros(6)?).unwrap_err().to_string();
        assert!(error.contains("its clusters need sm_90"), "{error}");
    }
    Ok(())
}

/// In each round every block hands its tile to the next, with some work between the barrier's halves.
#[kernel(cluster = SIZE, block = 48, instances(<2>, <8>))]
fn ring<const SIZE: usize>(rounds: u32, y: Out<u32>) {
    let (tile, t) = (shared!([u32; 48]), gpu::thread_idx().x);
    let next = cluster::shared(tile, (cluster::rank() + 1) % SIZE);
    let mut value = gpu::global_idx().x as u32;
    for round in 0..rounds {
        next.store(47 - t, value);
        cluster::barrier();
        value = tile.load(t);
        cluster::arrive();
        value = 3 * value + round;
        cluster::wait();
    }
    for (_, y) in y {
        *y = value;
    }
}

#[test]
fn blocks_write_each_others_memory_in_a_default_grid_of_whole_clusters() -> Result<()> {
    let dev = device();
    let expected = |size: usize| {
        let from = |i: usize| i - i % (48 * size) + (i / 48 + size - 1) % size * 48 + 47 - i % 48;
        let pass = |values: Vec<u32>, round| (0..values.len()).map(|i| 3 * values[from(i)] + round).collect();
        (0..3).fold((0..48 * 8).collect(), pass)[..230].to_vec()
    };
    let mut y = dev.zeros(230)?;
    include_kernel!(ring::<2>).launch(&dev, 3, &mut y)?;
    assert_eq!(y.to_vec()?, expected(2));
    dev.record(|graph| include_kernel!(ring::<8>).launch(graph, 3, &mut y))?.replay(&dev)?;
    assert_eq!(y.to_vec()?, expected(8));
    assert!(include_kernel!(ring::<8>).info(&dev)?.max_resident_blocks(48, 0)?.is_multiple_of(8));
    Ok(())
}

/// The block that owns the counter ends at once, or panics. The others go on using it.
#[kernel(cluster = 4, block = 64)]
fn orphans(owner: usize, panics: bool, totals: Scatter<u32>) {
    let counter = cluster::shared(shared!([u32; 1]), owner);
    if cluster::rank() == owner {
        assert!(!panics, "the owner has gone");
        return;
    }
    counter.atomic_store(0, 0);
    for _ in 0..3 {
        cluster::barrier();
        counter.fetch_add(0, 1);
    }
    // Halves that do not pair up.
    cluster::arrive();
    cluster::arrive();
    cluster::wait();
    cluster::wait();
    totals.fetch_max(gpu::block_idx().x / 4, counter.load(0));
    cluster::arrive();
}

#[test]
fn a_blocks_memory_lasts_as_long_as_its_cluster() -> Result<()> {
    let (dev, kernel) = (device(), include_kernel!(orphans).grid(8));
    for owner in [0, 3] {
        let mut totals = dev.zeros(2)?;
        kernel.launch(&dev, owner, false, &mut totals)?;
        assert_eq!(totals.to_vec()?, [3 * 3 * 64; 2]);
    }
    for (owner, message) in [(1, "the owner has gone"), (4, "there is no block 4 in a cluster of 4")] {
        let mut totals = dev.zeros(2)?;
        kernel.launch(&dev, owner, true, &mut totals)?;
        let error = totals.to_vec().unwrap_err();
        assert!(error.kind() == ErrorKind::Panic && error.to_string().contains(message), "{error}");
    }
    Ok(())
}
