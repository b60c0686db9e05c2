//! Ordering between streams, drops, and events.

use crate::support::{emulated, mix_on_host, slow_rounds};
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use choir_runtime_tests::{churn, mix, slow_copy};
use std::time::Duration;

#[test]
fn reads_and_writes_in_different_streams_keep_their_order() -> Result<()> {
    let dev = Device::best()?;
    let (streams, rounds) = ([dev.stream()?, dev.stream()?, dev.stream()?], slow_rounds(&dev));
    let (mut x, mut slow, mut quick) = (streams[2].filled(4, 5u32)?, dev.zeros(4)?, dev.zeros(4)?);
    include_kernel!(slow_copy).launch(&streams[0], rounds, &x, &mut slow)?;
    streams[1].copy(&x, &mut quick)?;
    // A write after two reads, then a read and a write after a slow write.
    streams[2].fill(&mut x, 6)?;
    include_kernel!(mix).launch(&streams[1], 0, &slow, &mut quick)?;
    streams[2].write(&[1; 4], &mut slow)?;
    assert_eq!((x.to_vec()?, slow.to_vec()?), (vec![6; 4], vec![1; 4]));
    assert_eq!(quick.to_vec()?, [churn(rounds).wrapping_add(20); 4]);
    Ok(())
}

#[test]
fn a_dropped_buffer_is_not_reused_under_a_slow_kernel() -> Result<()> {
    let dev = Device::best()?;
    let (stream, rounds) = (dev.stream()?, slow_rounds(&dev));
    // More than the pool lets stay busy, so that it both allocates anew and takes busy blocks.
    let mut results = Vec::new();
    for value in 0..12 {
        let (x, mut y) = (dev.filled(100, value)?, dev.zeros(1)?);
        include_kernel!(slow_copy).launch(&stream, rounds, &x, &mut y)?;
        results.push((x, y));
    }
    let results: Vec<_> = results.into_iter().map(|(_, y)| y).collect();
    let reused = (0..12).map(|_| dev.filled(100, u32::MAX)).collect::<Result<Vec<_>>>()?;
    for buffer in reused {
        assert_eq!(buffer.to_vec()?, [u32::MAX; 100]);
    }
    let noise = churn(rounds);
    for (value, y) in (0..).zip(results) {
        assert_eq!(y.to_vec()?, [noise.wrapping_add(value)]);
    }
    Ok(())
}

#[test]
fn memory_outlives_a_kernel_whose_handles_are_dropped_or_forgotten() -> Result<()> {
    let dev = Device::best()?;
    let (stream, rounds) = (dev.stream()?, slow_rounds(&dev));
    let (x, mut y) = (dev.filled(64, 3)?, dev.zeros(64)?);
    std::mem::forget(include_kernel!(slow_copy).launch(&stream, rounds, &x, &mut y));
    drop((x, stream));
    dev.trim()?;
    assert_eq!(dev.filled(64, 9)?.to_vec()?, [9; 64]);
    assert_eq!(y.to_vec()?, [churn(rounds).wrapping_add(3); 64]);
    Ok(())
}

#[test]
fn short_lived_streams_hand_their_work_on() -> Result<()> {
    let dev = Device::best()?;
    let (x, mut y, mut expected) = (dev.upload(&[1, 2])?, dev.zeros(2)?, [0; 2]);
    for k in 0..40 {
        include_kernel!(mix).launch(dev.stream()?, k, &x, &mut y)?;
        mix_on_host(k, &[1, 2], &mut expected);
    }
    assert_eq!(y.to_vec()?, expected);
    Ok(())
}

#[test]
fn events_order_and_time_work() -> Result<()> {
    let dev = Device::best()?;
    let (first, second) = (dev.stream()?, dev.stream()?);
    let (x, mut y) = (dev.zeros(4)?, dev.zeros(4)?);
    let start = first.event()?;
    include_kernel!(slow_copy).launch(&first, slow_rounds(&dev), &x, &mut y)?;
    let end = first.event()?;
    second.wait(&end)?;
    second.event()?.synchronize()?;
    assert!(end.is_complete()?);
    assert!(end.elapsed_since(&start)? > Duration::ZERO);
    assert_eq!(start.elapsed_since(&end)?, Duration::ZERO);
    Ok(())
}

#[test]
fn one_stream_needs_no_event_for_each_launch_and_no_new_memory() -> Result<()> {
    emulated(Backend::Cuda, &[], |driver| {
        let dev = Device::open("cuda:0")?;
        let x = dev.zeros(1)?;
        for _ in 0..5000 {
            include_kernel!(mix).block(1).launch(&dev, 0, &x, &mut dev.zeros(1)?)?;
        }
        assert_eq!((driver.count("cuLaunchKernel"), driver.count("cuMemAlloc_v2")), (5000, 2));
        assert!(driver.count("cuEventRecord") <= 20 && driver.count("cuStreamWaitEvent") == 0);
        Ok(())
    })
}

#[test]
fn the_pool_gives_way_when_memory_runs_out() -> Result<()> {
    emulated(Backend::Cuda, &[("CHOIR_EMULATOR_MEMORY", "8388608")], |driver| {
        let dev = Device::open("cuda:0")?;
        let all = dev.available_memory()?.unwrap();
        drop(dev.zeros::<u8>(1 << 20)?);
        assert_eq!((driver.count("allocations"), dev.available_memory()?), (1, Some(all)));
        let nearly_all = dev.filled(all - 4096, 1u8)?;
        assert_eq!(nearly_all.slice(all - 4097..)?.to_vec()?, [1]);
        // That is more than the pool keeps.
        drop(nearly_all);
        assert_eq!(driver.count("allocations"), 0);
        Ok(())
    })
}
