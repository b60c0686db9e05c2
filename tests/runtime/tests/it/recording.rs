//! What `record` makes of work that is not given to its recorder.

use crate::panics::look_up;
use crate::support::fails;
use choir_rt::ErrorKind::{InvalidArgument, Panic};
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use choir_runtime_tests::{add, mix};
use std::panic::{AssertUnwindSafe, catch_unwind};

#[test]
fn work_is_recorded_whichever_way_it_takes() -> Result<()> {
    let (dev, other_handle) = (Device::best()?, Device::best()?);
    let stream = dev.stream()?;
    let (mut x, mut y) = (dev.upload(&[1])?, dev.zeros::<u32>(8)?);
    let inner = dev.record(|graph| graph.copy(&x, y.slice_mut(7..)?))?;
    let graph = dev.record(|_| {
        y.slice_mut(0..1)?.copy_from_view(&x)?;
        y.slice_mut(1..2)?.copy_from(&[11])?;
        y.slice_mut(2..3)?.fill(12)?;
        include_kernel!(add).launch(&dev, &x, y.slice_mut(3..4)?)?;
        include_kernel!(add).launch(&stream, &x, y.slice_mut(4..5)?)?;
        other_handle.stream()?.copy(&x, y.slice_mut(5..6)?)?;
        y.slice_mut(6..7)?.copy_from_view(&*x.to_device(&dev)?)?;
        inner.replay(&dev)?;
        dev.synchronize()
    })?;
    assert_eq!(y.to_vec()?, [0; 8]);
    for value in [2, 3] {
        x.fill(value)?;
        y.fill(0)?;
        graph.replay(&dev)?;
        assert_eq!(y.to_vec()?, [value, 11, 12, value, value, value, value, value]);
    }
    Ok(())
}

#[test]
fn each_replay_starts_from_a_new_buffers_first_value() -> Result<()> {
    let dev = Device::best()?;
    let (one, mut results) = (dev.upload(&[1])?, dev.zeros(7)?);
    let graph = dev.record(|graph| {
        let mut pinned = dev.pinned(1)?;
        pinned.as_mut_slice()?[0] = 50;
        let mut pair = dev.filled(1, [40, 41])?;
        let mut words = [dev.zeros(1)?, graph.zeros(1)?, dev.filled(1, 20)?, dev.stream()?.upload(&[30])?];
        let views = words.iter_mut().map(|buffer| &mut **buffer).chain([pair.as_flattened_mut()?, &mut pinned]);
        let mut rest = &mut *results;
        for view in views {
            include_kernel!(add).launch(graph, &one, view)?;
            let target;
            (target, rest) = rest.split_at_mut(view.len())?;
            graph.copy(view, target)?;
        }
        Ok(())
    })?;
    for _ in 0..3 {
        graph.replay(&dev)?;
        assert_eq!(results.to_vec()?, [1, 1, 21, 31, 41, 42, 51]);
    }
    Ok(())
}

#[test]
fn a_new_buffer_that_the_graph_only_reads_is_an_input() -> Result<()> {
    let dev = Device::best()?;
    let mut kept = None;
    let graph = dev.record(|graph| {
        let (input, output) = kept.insert((dev.upload(&[1])?, dev.zeros(1)?));
        include_kernel!(mix).launch(graph, 0, input, output)
    })?;
    let (mut input, output) = kept.unwrap();
    assert_eq!((graph.len(), input.to_vec()?, output.to_vec()?), (2, vec![1], vec![0]));
    // A failure lasts only as long as the input has it.
    look_up(&dev, 9, &mut input)?;
    graph.replay(&dev)?;
    fails(output.to_vec(), Panic, &["gather"]);
    input.copy_from(&[5])?;
    graph.replay(&dev)?;
    assert_eq!(output.to_vec()?, [5]);
    Ok(())
}

#[test]
fn what_no_replay_could_repeat_is_refused_even_if_the_error_is_ignored() -> Result<()> {
    let (dev, far) = (Device::best()?, Device::open("aie-sim")?);
    let (x, pinned, event) = (dev.zeros::<u32>(1)?, dev.pinned::<u32>(1)?, dev.event()?);
    let elsewhere = far.zeros::<u32>(1)?;
    let attempts: [(&str, &dyn Fn() -> Result<()>); 7] = [
        ("a read by the host", &|| x.to_vec().map(drop)),
        ("pinned memory", &|| pinned.as_slice().map(drop)),
        ("an event", &|| dev.event().map(drop)),
        ("a wait for an event", &|| dev.wait(&event)),
        ("another library's work", &|| x.lend(&dev).map(drop)),
        ("another device", &|| far.zeros(1)?.fill(1u32)),
        ("between devices", &|| elsewhere.to_device(&dev).map(drop)),
    ];
    for (what, attempt) in attempts {
        let recorded = dev.record(|_| {
            fails(attempt(), InvalidArgument, &[what, "`record`"]);
            Ok(())
        });
        fails(recorded, InvalidArgument, &["cannot record a graph", what]);
        attempt()?;
    }
    Ok(())
}

#[test]
fn records_nest_and_end_at_an_error_or_a_panic() -> Result<()> {
    let dev = Device::best()?;
    let mut y = dev.zeros::<u32>(3)?;
    let mut inner = None;
    let outer = dev.record(|outer| {
        inner = Some(dev.record(|_| y.slice_mut(0..1)?.fill(1).and(outer.fill(y.slice_mut(1..2)?, 2)))?);
        dev.record(|_| y.slice(9..).map(drop)).unwrap_err();
        catch_unwind(AssertUnwindSafe(|| dev.record(|_| panic!("on purpose")))).unwrap_err();
        y.slice_mut(2..)?.fill(3)
    })?;
    assert_eq!(y.to_vec()?, [0; 3]);
    outer.replay(&dev)?;
    assert_eq!(y.to_vec()?, [0, 2, 3]);
    inner.unwrap().replay(&dev)?;
    assert_eq!(y.to_vec()?, [1, 2, 3]);
    Ok(())
}

fn on_another_thread(work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[test]
fn other_threads_run_their_own_work_and_may_not_do_the_graphs() -> Result<()> {
    let dev = Device::best()?;
    let (x, mut y, mut own) = (dev.upload(&[1u32])?, dev.zeros(1)?, dev.zeros(1)?);
    let graph = dev.record(|graph| {
        on_another_thread(|| graph.copy(&x, &mut y))?;
        on_another_thread(|| own.copy_from_view(&x))
    })?;
    assert_eq!((graph.len(), y.to_vec()?, own.to_vec()?), (1, vec![0], vec![1]));

    let feeds = dev.record(|graph| on_another_thread(|| own.fill(2)).and(graph.copy(&own, &mut y)));
    fails(feeds, InvalidArgument, &["another thread used", "recorder"]);
    let follows = dev.record(|graph| graph.copy(&x, &mut y).and(on_another_thread(|| own.copy_from_view(&y))));
    fails(follows, InvalidArgument, &["another thread used"]);
    fails(dev.record(|_| on_another_thread(|| y.copy_from_view(&x))), InvalidArgument, &["did all the work"]);
    Ok(())
}
