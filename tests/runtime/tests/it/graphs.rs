//! Recording and replaying.

use crate::panics::look_up;
use crate::support::{emulated, fails, mix_on_host, skip};
use choir_rt::__private::raw::RawMemory;
use choir_rt::ErrorKind::{InvalidArgument, Panic};
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use choir_runtime_tests::{add, gather, mix};

/// A loop that feeds a graph new inputs, reading only at the end.
pub fn decode_loop(dev: &Device) -> Result<()> {
    let (mut token, mut state, mut expected) = (dev.zeros(3)?, dev.zeros(3)?, [0; 3]);
    let graph = dev.record(|recorder| {
        let mut scratch = dev.zeros(3)?;
        recorder.fill(&mut scratch, 1)?;
        include_kernel!(mix).launch(recorder, 2, &token, &mut scratch)?;
        include_kernel!(mix).launch(recorder, 0, &scratch, &mut state)
    })?;
    assert_eq!((graph.len(), state.to_vec()?), (3, vec![0; 3]));
    let streams = [dev.stream()?, dev.stream()?];
    for step in 0..20 {
        token.copy_from(&[step, step + 1, step + 2])?;
        graph.replay(&streams[step as usize % 2])?;
        mix_on_host(0, &[step + 5, step + 6, step + 7], &mut expected);
    }
    drop((token, graph));
    assert_eq!(state.to_vec()?, expected);
    Ok(())
}

#[test]
fn inputs_change_between_replays() -> Result<()> {
    decode_loop(&Device::best()?)
}

#[test]
fn a_graph_keeps_its_memory_and_its_device() -> Result<()> {
    let dev = Device::best()?;
    let (step, mut total) = (dev.upload(&[4])?, dev.zeros(2)?);
    let graph = dev.record(|recorder| include_kernel!(add).launch(recorder, &step, &mut total))?;
    drop((step, dev));
    let dev = Device::best()?;
    dev.trim()?;
    let _in_its_place = dev.upload(&[100u32])?;
    (0..3).try_for_each(|_| graph.replay(&dev))?;
    assert_eq!(total.to_vec()?, [12, 12]);
    Ok(())
}

#[test]
fn graphs_nest_and_hold_any_fill() -> Result<()> {
    let dev = Device::best()?;
    let (one, mut count, mut triples) = (dev.upload(&[1])?, dev.zeros(1)?, dev.zeros::<[u32; 3]>(1000)?);
    let inner = dev.record(|recorder| include_kernel!(add).launch(recorder, &one, &mut count))?;
    let empty = dev.record(|_| Ok(()))?;
    let outer = dev.record(|recorder| {
        [&inner, &empty, &inner].iter().try_for_each(|graph| graph.replay(recorder))?;
        recorder.fill(&mut triples, [1, 2, 3])
    })?;
    drop((inner, one));
    assert!(triples.to_vec()? == [[0; 3]; 1000]);
    outer.replay(&dev)?;
    empty.replay(&dev)?;
    assert!(count.to_vec()? == [2] && triples.to_vec()? == [[1, 2, 3]; 1000]);
    Ok(())
}

/// Each kind of node that is no launch. Each depends on the one before.
pub fn every_copy_and_fill(dev: &Device) -> Result<()> {
    let (mut x, mut y) = (dev.zeros::<u32>(5)?, dev.zeros(5)?);
    let (mut near, mut far) = (dev.pinned(5)?, dev.pinned(5)?);
    let graph = dev.record(|graph| {
        graph.fill(x.slice_mut(1..)?, 0x0101_0101)?;
        graph.fill(x.slice_mut(2..)?, 0x0302_0302)?;
        graph.fill(x.slice_mut(3..)?, 0x0706_0504)?;
        graph.copy(&x, &mut near)?;
        graph.fill(near.slice_mut(4..)?, 8)?;
        graph.copy(&near, &mut far)?;
        graph.copy(&far, &mut y)?;
        graph.copy(y.slice(1..)?, x.slice_mut(..4)?)
    })?;
    graph.replay(dev)?;
    assert_eq!(x.to_vec()?, [0x0101_0101, 0x0302_0302, 0x0706_0504, 8, 0x0706_0504]);
    Ok(())
}

#[test]
fn a_graph_holds_every_copy_and_fill() -> Result<()> {
    every_copy_and_fill(&Device::best()?)
}

#[test]
fn a_copy_of_gigabytes_keeps_within_the_drivers_pitch() -> Result<()> {
    emulated(Backend::Cuda, &[], |driver| {
        let dev = Device::open("cuda:0")?;
        let memory = RawMemory::new(&dev, 5 << 30)?;
        // SAFETY: the memory has this many bytes, and nothing reads them, since the graph is never replayed.
        let mut bytes = unsafe { Buffer::<u8>::from_raw(&dev, memory.address(), 5 << 30, memory)? };
        let (source, target) = bytes.split_at_mut(5 << 29)?;
        dev.record(|graph| graph.copy(source, target))?;
        assert_eq!(driver.count("cuGraphAddMemcpyNode"), 3);
        Ok(())
    })
}

/// It would ruin a capture, on any thread.
#[test]
fn a_wait_for_the_whole_device_disturbs_no_graph() -> Result<()> {
    let dev = Device::best()?;
    let Some(symbol) = dev.driver_symbol("cuCtxSynchronize") else { return skip("this needs CUDA") };
    // SAFETY: this is the type in `cuda.h`.
    let synchronize = unsafe { std::mem::transmute::<*mut std::ffi::c_void, extern "C" fn() -> i32>(symbol.as_ptr()) };
    std::thread::scope(|scope| {
        let worker = scope.spawn(|| (0..10).try_for_each(|_| decode_loop(&dev)));
        dev.make_current()?;
        while !worker.is_finished() {
            assert_eq!(synchronize(), 0);
            std::thread::yield_now();
        }
        worker.join().unwrap()
    })
}

#[test]
fn a_panic_belongs_to_the_replay_that_had_it() -> Result<()> {
    let dev = Device::best()?;
    let (table, mut index, mut found, mut other) = (dev.upload(&[7])?, dev.zeros(1)?, dev.zeros(1)?, dev.zeros(1)?);
    let graph = dev.record(|recorder| {
        recorder.fill(&mut found, 0)?;
        look_up(recorder, 1, &mut other)?;
        include_kernel!(gather).launch(recorder, &table, &index, &mut found)
    })?;
    let mut history = dev.zeros(30)?;
    for step in 0..30 {
        index.fill(if step == 4 { 44 } else { 0 })?;
        graph.replay(&dev)?;
        history.slice_mut(step..=step)?.copy_from_view(&found)?;
    }
    assert_eq!((found.to_vec()?, other.to_vec()?), (vec![7], vec![11]));
    assert_eq!((history.slice(..4)?.to_vec()?, history.slice(5..)?.to_vec()?), (vec![7; 4], vec![7; 25]));
    let error = fails(dev.synchronize(), Panic, &["gather", "index is 44"]);
    assert_eq!(fails(history.to_vec(), Panic, &[]).to_string(), error.to_string());
    Ok(())
}

#[test]
fn a_replay_never_overlaps_another_threads_read() -> Result<()> {
    let dev = Device::best()?;
    let (one, mut counts) = (dev.upload(&[1])?, dev.zeros(2000)?);
    let graph = dev.record(|recorder| include_kernel!(add).launch(recorder, &one, &mut counts))?;
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (0..10).for_each(|_| graph.replay(dev.stream().unwrap()).unwrap()));
        }
        for _ in 0..20 {
            let seen = counts.to_vec().unwrap();
            assert!(seen == [seen[0]; 2000]);
        }
    });
    assert!(counts.to_vec()? == [20; 2000]);
    Ok(())
}

#[test]
fn pinned_memory_in_a_graph_is_copied_and_not_borrowed() -> Result<()> {
    let dev = Device::best()?;
    let (mut input, mut x, mut output) = (dev.pinned::<u8>(2)?, dev.zeros(2)?, dev.pinned(2)?);
    let graph = dev.record(|recorder| recorder.copy(&input, &mut x).and_then(|()| recorder.copy(&x, &mut output)))?;
    for value in 1..3 {
        input.copy_from(&[value; 2])?;
        graph.replay(&dev)?;
        assert_eq!(output.to_vec()?, [value; 2]);
    }
    fails(output.as_slice(), InvalidArgument, &["graph", "copy_to"]);
    drop(graph);
    assert_eq!(output.as_slice()?, [2; 2]);
    Ok(())
}

#[test]
fn a_replay_is_one_call_of_the_driver() -> Result<()> {
    emulated(Backend::Cuda, &[], |driver| {
        let dev = Device::open("cuda:0")?;
        let (x, mut y) = (dev.zeros(1)?, dev.zeros(1)?);
        let graph =
            dev.record(|recorder| (0..10).try_for_each(|k| include_kernel!(mix).launch(recorder, k, &x, &mut y)))?;
        (0..5).try_for_each(|_| graph.replay(&dev).and_then(|()| dev.synchronize()))?;
        assert_eq!(["cuGraphLaunch", "cuLaunchKernel", "graphs"].map(|what| driver.count(what)), [5, 0, 1]);
        // Replays that overlap need further instances.
        (0..20).try_for_each(|_| graph.replay(&dev))?;
        assert_eq!(["graphs", "cuStreamBeginCapture_v2"].map(|what| driver.count(what)), [8, 0]);
        drop((graph, x, y, dev));
        driver.assert_clean();
        Ok(())
    })
}
