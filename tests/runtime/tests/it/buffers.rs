//! Allocation, views, copies and fills.

use crate::support::{fails, is_emulated, skip};
use choir_rt::ErrorKind::{InvalidArgument, OutOfMemory};
use choir_rt::prelude::*;
use choir_rt::{Backend, Result};
use choir_runtime_tests::mix;
use std::fmt::Debug;

#[test]
fn values_come_back_at_every_size() -> Result<()> {
    let dev = Device::best()?;
    // Around the staging slots' size, and past the size at which the CPU shares a copy among threads.
    for len in [0, 1, 255, 4095, 4096, 4097, (3 << 20) + 1] {
        let values: Vec<u8> = (0..len).map(|i| (i % 251) as u8).collect();
        let buffer = dev.upload(&values)?;
        assert!(buffer.to_vec()? == values && buffer.to_device(&dev)?.to_vec()? == values, "{len} bytes");
        assert_eq!((buffer.len(), buffer.as_raw() % 256), (len, 0));
    }
    Ok(())
}

#[test]
fn many_small_uploads_keep_their_own_bytes() -> Result<()> {
    let dev = Device::best()?;
    let buffers = (0..100).map(|i| dev.upload(&[i; 3])).collect::<Result<Vec<_>>>()?;
    for (i, buffer) in buffers.iter().enumerate().rev() {
        assert_eq!(buffer.to_vec()?, [i; 3]);
    }
    Ok(())
}

#[test]
fn reused_memory_is_zeroed() -> Result<()> {
    let dev = Device::best()?;
    drop(dev.filled(777, u32::MAX)?);
    assert_eq!(dev.zeros::<u32>(777)?.to_vec()?, [0; 777]);
    drop(dev.pinned_from(&[u32::MAX; 777])?);
    assert_eq!(dev.pinned::<u32>(777)?.as_slice()?, [0; 777]);
    Ok(())
}

#[test]
fn fills_take_any_value_at_any_offset() -> Result<()> {
    fn check<T: DeviceCopy + PartialEq + Debug>(dev: &Device, around: T, value: T, len: usize) -> Result<()> {
        let mut buffer = dev.filled(len + 2, around)?;
        buffer.slice_mut(1..=len)?.fill(value)?;
        assert!(buffer.to_vec()? == [vec![around], vec![value; len], vec![around]].concat(), "{len} of {value:?}");
        Ok(())
    }
    let dev = Device::best()?;
    for len in [1, 2, 1500] {
        check(&dev, false, true, len)?;
        check(&dev, 7u16, 0x0102, len)?;
        check(&dev, 0.5f32, -1.25, len)?;
        check(&dev, [1u8; 4], [1, 2, 3, 4], len)?;
        check(&dev, [9u8, 8, 7], [1, 2, 3], len)?;
        check(&dev, 0x0000_0005_0000_0005u64, 0x0102_0304_0506_0708, len)?;
        check(&dev, (1u8, 2u16), (3, 4), len)?;
        check(&dev, Some(1u32), None, len)?;
    }
    check(&dev, [1u32; 1025], std::array::from_fn(|i| i as u32), 5)?;
    check(&dev, [0u8; 3], [1, 2, 3], 800_000)
}

#[test]
fn a_fill_past_four_gibibytes_reaches_the_last_byte() -> Result<()> {
    let dev = Device::best()?;
    let free = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let free =
        free.lines().find_map(|line| line.strip_prefix("MemAvailable:")?.trim().strip_suffix(" kB")?.parse().ok());
    if (dev.backend() == Backend::Cpu || is_emulated()) && free.is_none_or(|kilobytes: u64| kilobytes < 6 << 20) {
        return skip("this needs 6 GiB of free memory");
    }
    let len = (1 << 32) + 5;
    let bytes = dev.filled(len, 7u8)?;
    assert_eq!(bytes.slice(len - 6..)?.to_vec()?, [7; 6]);
    Ok(())
}

#[test]
fn views_select_and_reinterpret() -> Result<()> {
    let dev = Device::best()?;
    let mut words = dev.upload(&[1u32, 2, 3, 4, 5, 6])?;
    assert_eq!(words.slice(1..5)?.slice(1..=2)?.to_vec()?, [3, 4]);
    assert_eq!(words.slice(6..)?.to_vec()?, [0u32; 0]);
    assert_eq!(words.slice(2..)?.as_chunks::<2>()?.to_vec()?, [[3, 4], [5, 6]]);
    assert_eq!(words.as_chunks::<3>()?.slice(1..)?.as_flattened()?.to_vec()?, [4, 5, 6]);
    assert_eq!(words.slice(2..4)?.cast::<u64>()?.to_vec()?, [4 << 32 | 3]);
    assert_eq!(words.slice(2..)?.as_raw(), words.as_raw() + 8);
    words.cast_mut::<u8>()?.slice_mut(5..6)?.fill(1)?;
    let mut two = [0; 2];
    words.slice(..2)?.copy_to(&mut two)?;
    assert_eq!(two, [1, 0x102]);
    Ok(())
}

#[test]
fn bad_ranges_shapes_and_casts_are_errors() -> Result<()> {
    let dev = Device::best()?;
    let mut words = dev.zeros::<u32>(6)?;
    fails(words.slice(2..7), InvalidArgument, &["2..7", "6 elements"]);
    fails(words.slice(std::ops::Range { start: 4, end: 3 }), InvalidArgument, &["4..3"]);
    fails(words.slice(..=usize::MAX), InvalidArgument, &["out of range"]);
    fails(words.split_at_mut(7), InvalidArgument, &["out of range"]);
    fails(words.as_chunks::<4>(), InvalidArgument, &["chunks of 4"]);
    fails(words.as_chunks::<0>(), InvalidArgument, &["chunks of 0"]);
    fails(words.shaped(4, 2), InvalidArgument, &["4 rows of 2"]);
    fails(words.shaped_mut((1 << 63) + 3, 2), InvalidArgument, &["6 elements"]);
    fails(words.slice(1..3)?.cast::<u64>(), InvalidArgument, &["aligned to 8"]);
    fails(words.slice(..3)?.cast::<u64>(), InvalidArgument, &["12 bytes"]);
    fails(words.cast::<[u8; 0]>(), InvalidArgument, &["elements of 0"]);
    fails(words.copy_from(&[1; 5]), InvalidArgument, &["has 5 elements", "has 6", dev.name()]);
    fails(words.copy_to(&mut [0; 7]), InvalidArgument, &["has 6 elements", "has 7"]);
    fails(words.copy_from_view(&dev.zeros(2)?), InvalidArgument, &["has 2 elements"]);
    Ok(())
}

#[test]
fn sizes_that_cannot_be_had_are_errors() -> Result<()> {
    #[derive(Clone, Copy, Debug, DeviceCopy)]
    #[repr(align(512))]
    struct Wide(u8);

    let dev = Device::best()?;
    fails(dev.zeros::<u64>(usize::MAX / 4), InvalidArgument, &["overflows", "u64", dev.name()]);
    fails(dev.zeros::<u8>(usize::MAX), OutOfMemory, &["too large"]);
    fails(dev.filled(1, Wide(0)), InvalidArgument, &["alignment"]);
    if dev.backend() != Backend::Cpu {
        fails(dev.zeros::<u8>((1 << 40) - 1), OutOfMemory, &["allocate", dev.name()]);
    }
    assert_eq!(dev.upload(&[1])?.to_vec()?, [1]);
    Ok(())
}

#[test]
fn elements_of_no_size_are_counted() -> Result<()> {
    let dev = Device::best()?;
    let mut units = dev.filled(usize::MAX, [0u32; 0])?;
    let (left, right) = units.split_at_mut(3)?;
    left.copy_from_view(right.slice(..3)?)?;
    assert_eq!((left.to_vec()?.len(), right.len()), (3, usize::MAX - 3));
    Ok(())
}

#[test]
fn halves_serve_one_launch_or_two_threads() -> Result<()> {
    let dev = Device::best()?;
    let mut buffer = dev.upload(&[1u32, 2, 3, 10, 20, 30])?;
    let (left, right) = buffer.split_at_mut(3)?;
    include_kernel!(mix).launch(&dev, 0, left, right)?;
    assert_eq!(right.to_vec()?, [31, 62, 93]);

    let zeros = dev.zeros(3)?;
    std::thread::scope(|scope| {
        for half in [left, right] {
            scope.spawn(|| {
                let stream = dev.stream().unwrap();
                (0..3).for_each(|_| include_kernel!(mix).launch(&stream, 0, &zeros, half).unwrap());
            });
        }
    });
    assert_eq!(buffer.to_vec()?, [1, 2, 3, 31, 62, 93].map(|value| value * 27));
    Ok(())
}

#[test]
fn pinned_memory_is_copied_asynchronously_and_read_in_place() -> Result<()> {
    let dev = Device::best()?;
    let (upload, compute, download) = (dev.stream()?, dev.stream()?, dev.stream()?);
    let (mut input, mut output) = (dev.pinned::<u32>(4)?, dev.pinned::<u32>(4)?);
    let (mut x, mut y) = (dev.zeros(4)?, dev.zeros(4)?);
    for round in 1..4 {
        input.as_mut_slice()?.fill(round);
        upload.copy(&input, &mut x)?;
        include_kernel!(mix).launch(&compute, 0, &x, &mut y)?;
        download.copy(&y, &mut output)?;
    }
    assert_eq!(output.as_slice()?, [18; 4]);

    include_kernel!(mix).launch(&compute, 1, &input, &mut output)?;
    upload.copy(output.slice(..2)?, input.slice_mut(2..)?)?;
    download.fill(input.slice_mut(..1)?, 9)?;
    assert_eq!(input.to_vec()?, [9, 3, 58, 58]);
    Ok(())
}
