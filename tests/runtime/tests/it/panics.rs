//! Which calls report a kernel's panic, and for how long.

use crate::support::fails;
use choir_rt::ErrorKind::Panic;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use choir_runtime_tests::{GATHER_LINE, block_size, gather};

/// Fills `found` with element `index` of a table of four, 10 to 13.
pub fn look_up(on: impl Queue, index: u32, found: &mut View<u32>) -> Result<()> {
    let (table, indices) = (on.device().upload(&[10, 11, 12, 13])?, on.device().filled(found.len(), index)?);
    include_kernel!(gather).launch(&on, &table, &indices, found)
}

#[test]
fn the_report_has_the_kernel_the_line_the_message_and_the_thread() -> Result<()> {
    let dev = Device::best()?;
    let (table, indices, mut found) = (dev.upload(&[1, 2, 3, 4])?, dev.upload(&[9])?, dev.zeros(1)?);
    include_kernel!(gather).launch(&dev, &table, &indices, &mut found)?;
    let (line, message) = (format!("lib.rs:{GATHER_LINE}:"), "the len is 4 but the index is 9");
    let words = ["gather", &line, message, "thread (0, 0, 0)", dev.name()];
    fails(dev.synchronize(), Panic, &words);
    fails(found.to_vec(), Panic, &words);
    fails(found.copy_to(&mut [0]), Panic, &words);
    dev.synchronize()?;
    assert_eq!((table.to_vec()?, indices.to_vec()?), (vec![1, 2, 3, 4], vec![9]));
    Ok(())
}

#[test]
fn only_the_bytes_that_it_could_write_fail_until_they_are_overwritten() -> Result<()> {
    let dev = Device::best()?;
    let (mut before, mut spoiled, mut after) = (dev.zeros(2)?, dev.zeros(8)?, dev.zeros(2)?);
    look_up(&dev, 1, &mut before)?;
    look_up(&dev, 9, spoiled.slice_mut(1..7)?)?;
    look_up(&dev, 2, &mut after)?;
    assert_eq!((after.to_vec()?, before.to_vec()?), (vec![12, 12], vec![11, 11]));

    let readable =
        |view: &View<u32>| (0..8).map(|i| u8::from(view.slice(i..=i).unwrap().to_vec().is_ok())).collect::<Vec<_>>();
    assert_eq!(readable(&spoiled), [1, 0, 0, 0, 0, 0, 0, 1]);
    spoiled.slice_mut(3..4)?.fill(3)?;
    assert_eq!(readable(&spoiled), [1, 0, 0, 1, 0, 0, 0, 1]);
    spoiled.slice_mut(..2)?.copy_from(&[0, 1])?;
    spoiled.slice_mut(5..7)?.copy_from_view(&after)?;
    assert_eq!(readable(&spoiled), [1, 1, 0, 1, 0, 1, 1, 1]);
    spoiled.slice_mut(2..5)?.fill(0)?;
    assert_eq!(spoiled.to_vec()?, [0, 1, 0, 0, 0, 12, 12, 0]);
    dev.synchronize()
}

#[test]
fn a_large_upload_mends_too() -> Result<()> {
    let dev = Device::best()?;
    let mut spoiled = dev.zeros(2000)?;
    look_up(&dev, 9, spoiled.slice_mut(..1)?)?;
    spoiled.copy_from(&[5; 2000])?;
    assert_eq!(spoiled.to_vec()?, [5; 2000]);
    fails(dev.synchronize(), Panic, &["gather"]);
    Ok(())
}

#[test]
fn the_failure_follows_copies_across_streams_and_devices() -> Result<()> {
    let (dev, cpu) = (Device::best()?, Device::open("cpu")?);
    let (first, second) = (dev.stream()?, dev.stream()?);
    let (mut source, mut early, mut late, mut pinned) = (dev.zeros(4)?, dev.zeros(4)?, dev.zeros(4)?, dev.pinned(4)?);
    second.copy(&source, &mut early)?;
    look_up(&first, 9, source.slice_mut(2..)?)?;
    second.copy(source.slice(1..)?, late.slice_mut(..3)?)?;
    first.fill(&mut source, 1)?;
    second.copy(&late, &mut pinned)?;

    fails(pinned.as_slice(), Panic, &["gather"]);
    assert_eq!((source.to_vec()?, early.to_vec()?), (vec![1; 4], vec![0; 4]));
    let moved = late.to_device(&cpu)?;
    for copy in [&late, &moved] {
        fails(copy.slice(1..2)?.to_vec(), Panic, &["gather"]);
        assert_eq!((copy.slice(..1)?.to_vec()?, copy.slice(3..)?.to_vec()?), (vec![0], vec![0]));
    }
    Ok(())
}

#[test]
fn reports_stay_with_their_stream_and_their_handle() -> Result<()> {
    let (dev, other) = (Device::best()?, Device::best()?);
    let (failing, fine) = (dev.stream()?, dev.stream()?);
    look_up(&failing, 7, &mut dev.zeros(1)?)?;
    fine.synchronize()?;
    other.synchronize()?;
    fails(failing.synchronize(), Panic, &["index is 7"]);
    dev.synchronize()?;

    look_up(&failing, 8, &mut dev.zeros(1)?)?;
    look_up(&failing, 9, &mut dev.zeros(1)?)?;
    drop(failing);
    fails(dev.synchronize(), Panic, &["index is 8", "1 more"]);
    assert_eq!(dev.zeros::<u32>(1)?.to_vec()?, [0]);
    dev.synchronize()
}

#[test]
fn one_panic_among_thousands_of_launches_is_found() -> Result<()> {
    let dev = Device::best()?;
    let (table, indices) = (dev.upload(&[5])?, dev.upload(&[0, 1])?);
    let mut found = dev.zeros(5000)?;
    for i in 0..5000 {
        let index = indices.slice(usize::from(i == 100)..)?;
        include_kernel!(gather).block(1).launch(&dev, &table, index, found.slice_mut(i..=i)?)?;
    }
    assert!(found.slice(..100)?.to_vec()? == [5; 100] && found.slice(101..)?.to_vec()? == [5; 4899]);
    let error = fails(dev.synchronize(), Panic, &["index is 1"]);
    assert!(!error.to_string().contains("more launch"), "{error}");
    Ok(())
}

#[test]
fn unfilled_scratch_starts_with_no_failure() {
    let dev = Device::best().unwrap();
    let (table, mut indices) = (dev.upload(&[5]).unwrap(), dev.upload(&[1]).unwrap());
    // SAFETY: each is read only after a kernel has written it.
    let scratch = || unsafe { dev.uninit::<u32>(1) };
    let mut failed = scratch().unwrap();
    include_kernel!(gather).launch(&dev, &table, &indices, &mut failed).unwrap();
    drop(failed);
    let mut reused = scratch().unwrap();
    include_kernel!(block_size).grid(1).launch(&dev, &mut reused).unwrap();
    assert_eq!(reused.to_vec().unwrap(), [64]);

    let graph = dev.record(|graph| {
        let mut found = scratch()?;
        include_kernel!(block_size).grid(1).launch(graph, &mut found)?;
        reused.copy_from_view(&found)?;
        include_kernel!(gather).launch(graph, &table, &indices, &mut found)
    });
    let graph = graph.unwrap();
    for index in [1, 0] {
        indices.fill(index).unwrap();
        reused.fill(0).unwrap();
        graph.replay(&dev).unwrap();
        assert_eq!(reused.to_vec().unwrap(), [64]);
    }
}
