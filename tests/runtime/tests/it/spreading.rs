//! A failure spreads to whatever is computed from it, and to nothing else.

use crate::heap::LIVE_BYTES;
use crate::panics::look_up;
use crate::support::{alone, fails};
use choir_rt::ErrorKind::Panic;
use choir_rt::Result;
use choir_rt::prelude::*;
use choir_runtime_tests::{add, census, coordinates, gather, mix, route};
use std::sync::atomic::Ordering;

/// A buffer that a launch spoils. On a GPU that launch may not have begun yet.
fn spoiled(dev: &Device, len: usize) -> Result<Buffer<u32>> {
    let mut found = dev.zeros(len)?;
    look_up(dev, 9, &mut found).map(|()| found)
}

#[track_caller]
fn is_spoiled(view: &View<u32>) {
    fails(view.to_vec(), Panic, &["gather", "index is 9"]);
}

#[test]
fn through_each_kind_of_parameter_whether_reported_or_not() -> Result<()> {
    let dev = Device::best()?;
    for is_reported in [false, true] {
        // Each of a reference, a slice, a `Scatter` and an `Out` that is read takes its turn as the bad one.
        for bad in 0..4 {
            let [one, slice, cells, updated] =
                [0, 1, 2, 3].map(|at| if at == bad { spoiled(&dev, 1) } else { dev.zeros(1) });
            let (one, slice, mut cells, mut updated, mut fresh) = (one?, slice?, cells?, updated?, dev.zeros(1)?);
            if is_reported {
                fails(dev.synchronize(), Panic, &[]);
            }
            include_kernel!(route).launch(&dev, &one, &slice, &mut cells, &mut updated, &mut fresh)?;
            [&cells, &updated, &fresh].into_iter().for_each(|output| is_spoiled(output));
            assert_eq!([one.to_vec().is_err(), slice.to_vec().is_err()], [bad == 0, bad == 1]);
            dev.synchronize()?;
        }
    }
    Ok(())
}

#[test]
fn through_streams_graphs_pinned_memory_and_other_devices() -> Result<()> {
    let (dev, cpu) = (Device::best()?, Device::open("cpu")?);
    let (first, second) = (dev.stream()?, dev.stream()?);
    let (mut source, mut early, mut middle, mut end) = (dev.zeros(2)?, dev.zeros(2)?, dev.zeros(2)?, dev.pinned(2)?);
    let graph = dev.record(|graph| include_kernel!(mix).launch(graph, 0, &middle, &mut end))?;
    include_kernel!(mix).launch(&second, 1, &source, &mut early)?;
    look_up(&first, 9, &mut source)?;
    include_kernel!(mix).launch(&second, 0, &source, &mut middle)?;
    first.fill(&mut source, 1)?;
    graph.replay(&first)?;
    second.fill(&mut middle, 1)?;

    let mut far = cpu.zeros(2)?;
    include_kernel!(mix).launch(&cpu, 0, &end.to_device(&cpu)?, &mut far)?;
    is_spoiled(&far);
    assert_eq!([source.to_vec()?, early.to_vec()?, middle.to_vec()?], [[1; 2]; 3]);
    dev.synchronize()
}

#[test]
fn only_from_the_elements_that_a_launch_is_given() -> Result<()> {
    let dev = Device::best()?;
    let (mut source, mut target) = (dev.filled(4, 5)?, dev.zeros(4)?);
    look_up(&dev, 9, source.slice_mut(2..)?)?;
    include_kernel!(mix).launch(&dev, 0, source.slice(..2)?, target.slice_mut(..2)?)?;
    include_kernel!(mix).launch(&dev, 0, source.slice(1..3)?, target.slice_mut(2..3)?)?;
    is_spoiled(target.slice(2..3)?);
    assert_eq!((target.slice(..2)?.to_vec()?, target.slice(3..)?.to_vec()?), (vec![5, 5], vec![0]));
    Ok(())
}

#[test]
fn only_a_launch_that_overwrites_from_good_inputs_heals() -> Result<()> {
    let dev = Device::best()?;
    let mut found = spoiled(&dev, 4)?;
    is_spoiled(&found);
    include_kernel!(add).launch(&dev, &dev.upload(&[1])?, &mut found)?;
    include_kernel!(census).grid(1).launch(&dev, &mut found)?;
    include_kernel!(coordinates).grid(0).launch(&dev, found.shaped_mut(2, 2)?)?;
    is_spoiled(&found);

    // The output tells of its own panic, since the user knows of the other.
    look_up(&dev, 8, &mut found)?;
    fails(found.to_vec(), Panic, &["index is 8"]);
    include_kernel!(gather).launch(&dev, &spoiled(&dev, 1)?, &dev.zeros(4)?, &mut found)?;
    is_spoiled(&found);

    include_kernel!(coordinates).launch(&dev, found.slice_mut(..2)?.shaped_mut(1, 2)?)?;
    assert_eq!(found.slice(..2)?.to_vec()?, [0, 1]);
    is_spoiled(found.slice(2..)?);
    look_up(&dev, 9, &mut found)?;
    look_up(&dev, 3, &mut found)?;
    assert_eq!(found.to_vec()?, [13; 4]);
    fails(dev.synchronize(), Panic, &["index is 9"]);
    Ok(())
}

#[test]
fn not_to_the_next_user_of_the_memory() -> Result<()> {
    // Other tests would take the block.
    alone(&[], || {
        let dev = Device::best()?;
        let mut result = dev.zeros(1)?;
        let dropped = spoiled(&dev, 1000)?;
        let address = dropped.as_raw();
        include_kernel!(mix).launch(&dev, 0, &dropped, &mut result)?;
        drop(dropped);
        let next = [dev.filled(999, 3u32)?, dev.upload(&[3; 999])?];
        assert!(next.iter().any(|buffer| buffer.as_raw() == address));
        assert!(next[0].to_vec()? == [3; 999] && next[1].to_vec()? == [3; 999]);
        is_spoiled(&result);
        Ok(())
    })
}

#[test]
fn through_views_that_are_on_loan_together() -> Result<()> {
    let dev = Device::best()?;
    let (bad, mut together, mut later) = (spoiled(&dev, 1)?, dev.zeros(1)?, dev.zeros::<u32>(1)?);
    let stream = dev.stream()?;
    drop((bad.lend(&stream)?, together.lend_mut(&stream)?));
    drop(later.lend_mut(&stream)?);
    is_spoiled(&together);
    assert_eq!(later.to_vec()?, [0]);
    Ok(())
}

#[test]
fn a_long_failing_loop_names_its_first_panic_and_takes_no_more_memory() -> Result<()> {
    alone(&[], || {
        let dev = Device::best()?;
        let (table, mut token, mut state) = (dev.upload(&[1])?, dev.upload(&[9])?, dev.zeros(1)?);
        let mut run = |steps| {
            for _ in 0..steps {
                let mut next = dev.zeros(1)?;
                include_kernel!(gather).block(1).launch(&dev, &table, &token, &mut next)?;
                include_kernel!(mix).block(1).launch(&dev, 0, &next, &mut state)?;
                include_kernel!(mix).block(1).launch(&dev, 7, &state, &mut token)?;
            }
            // This waits, and reports nothing.
            dev.trim().map(|()| LIVE_BYTES.load(Ordering::Relaxed))
        };
        let growth = -run(200)? + run(2000)?;
        assert!(growth < 4096, "{growth} bytes");
        is_spoiled(&state);
        fails(dev.synchronize(), Panic, &["gather", "2198 more"]);
        dev.synchronize()
    })
}
