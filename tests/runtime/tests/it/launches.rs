//! Grids, blocks, shared memory and what a kernel says of itself.

use crate::support::fails;
use choir_rt::ErrorKind::InvalidArgument;
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use choir_runtime_tests::{add, block_size, census, coordinates, mix, saxpy, through_shared};
use rayon::prelude::*;
use std::sync::Arc;

#[test]
fn arguments_reborrow_like_references() -> Result<()> {
    let dev = Device::best()?;
    let (x, mut y) = (Arc::new(dev.upload(&[1.0f32, 2.0, 3.0])?), dev.zeros::<f32>(3)?);
    include_kernel!(saxpy).launch(&dev, 2.0, &x, &mut y)?;
    include_kernel!(saxpy).launch(Arc::new(dev.stream()?), 1.0, x.slice(1..)?, y.slice_mut(..2)?)?;
    assert_eq!(y.to_vec()?, [4.0, 7.0, 6.0]);
    Ok(())
}

#[test]
fn every_thread_of_a_grid_runs_once() -> Result<()> {
    let dev = Device::best()?;
    // The same kernel at very different sizes, since the CPU plans a launch from the last one's time.
    for (grid, block) in
        [((1, 1, 1), (1, 1, 1)), ((2, 1, 1), (3, 1, 1)), ((5, 3, 2), (8, 4, 2)), ((33, 1, 1), (1, 1, 1))]
            .into_iter()
            .chain([((3, 1, 1), (1024, 1, 1)), ((700, 1, 1), (32, 1, 1))])
            .cycle()
            .take(18)
    {
        let mut count = dev.zeros(1)?;
        include_kernel!(census).grid(grid).block(block).launch(&dev, &mut count)?;
        assert_eq!(count.to_vec()?, [(grid.0 * grid.1 * grid.2 * block.0 * block.1 * block.2) as u32]);
    }
    Ok(())
}

#[test]
fn an_empty_grid_does_nothing() -> Result<()> {
    let dev = Device::best()?;
    let mut count = dev.zeros(1)?;
    include_kernel!(census).grid(0).launch(&dev, &mut count)?;
    include_kernel!(census).grid((usize::MAX, 0)).launch(&dev, &mut count)?;
    include_kernel!(mix).launch(&dev, 1, &dev.zeros(0)?, &mut dev.zeros(0)?)?;
    include_kernel!(mix).grid(2).launch(&dev, 1, &dev.zeros(0)?, count.slice_mut(1..)?)?;
    dev.synchronize()?;
    assert_eq!(count.to_vec()?, [0]);
    Ok(())
}

#[test]
fn sizes_past_a_limit_are_errors_that_name_it() -> Result<()> {
    let dev = Device::best()?;
    let (kernel, mut count) = (include_kernel!(census), dev.zeros(1)?);
    fails(kernel.launch(&dev, &mut count), InvalidArgument, &["census", ".grid(", dev.name()]);
    fails(kernel.grid(1 << 31).launch(&dev, &mut count), InvalidArgument, &["2147483648", "limit"]);
    fails(kernel.grid((1, usize::MAX, usize::MAX)).launch(&dev, &mut count), InvalidArgument, &["limit"]);
    fails(kernel.grid(1).block(1025).launch(&dev, &mut count), InvalidArgument, &["1025", "1024"]);
    fails(kernel.grid(1).block((64, 32)).launch(&dev, &mut count), InvalidArgument, &["(64, 32, 1)", "1024"]);
    let deepest = dev.properties().max_block[2];
    let too_deep = kernel.grid(1).block((1, 1, deepest + 1)).launch(&dev, &mut count);
    fails(too_deep, InvalidArgument, &[&(deepest + 1).to_string(), &deepest.to_string()]);
    fails(kernel.grid(1).block(0).launch(&dev, &mut count), InvalidArgument, &["no threads"]);
    let huge = (usize::MAX, usize::MAX, usize::MAX);
    fails(include_kernel!(mix).block(huge).launch(&dev, 0, &dev.zeros(1)?, &mut count), InvalidArgument, &["limit"]);
    assert_eq!(count.to_vec()?, [0]);
    Ok(())
}

#[test]
fn seventy_thousand_rows_work_or_name_the_limit() -> Result<()> {
    let dev = Device::best()?;
    let mut count = dev.zeros(1)?;
    let launched = include_kernel!(census).grid((1, 70_000)).block(1).launch(&dev, &mut count);
    if dev.properties().max_grid[1] < 70_000 {
        fails(launched, InvalidArgument, &["70000", &dev.properties().max_grid[1].to_string()]);
    } else {
        assert_eq!(launched.and_then(|()| count.to_vec())?, [70_000]);
    }

    let mut cells = dev.zeros(140_000)?;
    include_kernel!(coordinates).block((2, 1)).launch(&dev, cells.shaped_mut(70_000, 2)?)?;
    assert!(cells.to_vec()?.into_iter().eq(0..140_000));
    Ok(())
}

#[test]
fn a_block_must_agree_with_the_attribute() -> Result<()> {
    let dev = Device::best()?;
    let (kernel, mut size) = (include_kernel!(block_size).grid(1), dev.zeros(1)?);
    fails(kernel.block(32).launch(&dev, &mut size), InvalidArgument, &["(32, 1, 1)", "(64, 1, 1)"]);
    kernel.block(64).launch(&dev, &mut size)?;
    assert_eq!(size.to_vec()?, [64]);
    Ok(())
}

#[test]
fn a_reference_takes_exactly_one_element() -> Result<()> {
    let dev = Device::best()?;
    let (steps, mut y) = (dev.upload(&[5, 7])?, dev.zeros(2)?);
    fails(include_kernel!(add).launch(&dev, &steps, &mut y), InvalidArgument, &["step", "2 elements"]);
    fails(include_kernel!(add).launch(&dev, steps.slice(..0)?, &mut y), InvalidArgument, &["0 elements"]);
    include_kernel!(add).launch(&dev, steps.slice(1..)?, &mut y)?;
    assert_eq!(y.to_vec()?, [7, 7]);
    Ok(())
}

#[test]
fn shared_memory_goes_past_48_kibibytes_and_up_to_the_limit() -> Result<()> {
    let dev = Device::best()?;
    let kernel = include_kernel!(through_shared).grid(1);
    let most = dev.properties().max_shared_bytes;
    let all = (most - kernel.info(&dev)?.static_shared_bytes - 16) / 8;
    for (bytes, words) in [(1, 1), (16, (49_152 - 16) / 8), (3, all)] {
        let mut out = dev.zeros(3)?;
        kernel.launch(&dev, bytes, words, &mut out)?;
        assert_eq!(out.to_vec()?, [1, 2, 3]);
    }
    let mut out = dev.zeros(3)?;
    fails(kernel.launch(&dev, 3, all + 1, &mut out), InvalidArgument, &["shared memory", &most.to_string()]);
    fails(kernel.launch(&dev, 1, usize::MAX, &mut out), InvalidArgument, &["words", "overflows"]);
    fails(kernel.launch(&dev, usize::MAX, 1, &mut out), InvalidArgument, &["overflows"]);
    Ok(())
}

#[test]
fn a_kernel_tells_its_resources() -> Result<()> {
    let dev = Device::best()?;
    let info = include_kernel!(through_shared).info(&dev)?;
    assert!(info.name.ends_with("through_shared") && info.static_shared_bytes >= 4, "{info:?}");
    assert_eq!(info.registers.is_some_and(|registers| registers > 0), dev.backend() != Backend::Cpu);
    assert_eq!(info.occupancy(1, dev.properties().max_shared_bytes * 3 / 4)?.blocks_per_multiprocessor, 1);
    fails(info.occupancy(0, 0), InvalidArgument, &["through_shared", "not 0"]);

    let occupancy = include_kernel!(saxpy).info(&dev)?.occupancy(256, 0)?;
    assert!(occupancy.blocks_per_multiprocessor >= 1 && (0.25..=1.0).contains(&occupancy.fraction), "{occupancy:?}");
    Ok(())
}

#[test]
fn cpu_launches_and_replays_work_from_inside_rayon() -> Result<()> {
    const LEN: usize = 200_000;
    let dev = Device::open("cpu")?;
    let (one, mut shared) = (dev.upload(&[1])?, dev.zeros(LEN)?);
    let graph = dev.record(|recorder| include_kernel!(add).launch(recorder, &one, &mut shared))?;
    for threads in [1, 4] {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            (0..16).into_par_iter().try_for_each(|_| {
                graph.replay(&dev)?;
                let mut own = dev.zeros(LEN)?;
                include_kernel!(mix).launch(&dev, 0, &shared, &mut own)?;
                let seen = own.to_vec()?;
                assert!(seen[0] > 0 && seen == vec![seen[0]; LEN], "a replay overlapped a launch");
                Result::<()>::Ok(())
            })
        })?;
    }
    assert!(shared.to_vec()? == vec![32; LEN]);
    Ok(())
}
