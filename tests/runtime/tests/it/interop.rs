//! Raw handles in and out.

use crate::support::{fails, skip, slow_rounds};
use choir_rt::__private::Compiled;
use choir_rt::__private::raw::{self, RawMemory};
use choir_rt::__private::{Arg, Config, launch};
use choir_rt::ErrorKind::InvalidArgument;
use choir_rt::prelude::*;
use choir_rt::{Backend, Result, Stream};
use choir_runtime_tests::{churn, mix, slow_copy};
use std::ffi::c_void;
use std::sync::Arc;

#[test]
fn a_loan_orders_another_librarys_work() -> Result<()> {
    let dev = Device::best()?;
    let (ours, theirs, rounds) = (dev.stream()?, dev.stream()?, slow_rounds(&dev));
    let (mut x, mut y) = (dev.zeros(4)?, dev.zeros::<u32>(4)?);
    include_kernel!(slow_copy).launch(&ours, rounds, &dev.zeros(4)?, &mut x)?;
    {
        let (from, to) = (x.lend(&theirs)?, y.lend_mut(&theirs)?);
        assert_eq!(from.stream(), theirs.as_raw());
        // SAFETY: both ranges are on loan to this stream.
        unsafe { raw::copy(&theirs, to.address(), from.address(), 16)? };
    }
    ours.fill(&mut x, 0)?;
    assert_eq!((x.to_vec()?, y.to_vec()?), (vec![0; 4], vec![churn(rounds); 4]));
    fails(dev.record(|recorder| x.lend(recorder).map(drop)), InvalidArgument, &["graph"]);
    Ok(())
}

#[test]
fn foreign_memory_is_kept_until_its_work_is_complete() -> Result<()> {
    let dev = Device::best()?;
    let memory = Arc::new(RawMemory::new(&dev, 16)?);
    let mut y = dev.zeros(4)?;
    // SAFETY: the memory has four words, which are written before the buffer takes them.
    let x = unsafe {
        raw::fill(&dev, memory.address(), &5u32.to_le_bytes(), 4)?;
        dev.synchronize()?;
        fails(Buffer::<u32>::from_raw(&dev, memory.address() + 2, 1, ()), InvalidArgument, &["misaligned"]);
        Buffer::<u32>::from_raw(&dev, memory.address(), 4, Arc::clone(&memory))?
    };
    let stream = dev.stream()?;
    include_kernel!(slow_copy).launch(&stream, slow_rounds(&dev), &x, &mut y)?;
    let launched = stream.event()?;
    assert_eq!(Arc::strong_count(&memory), 2);
    drop(x);
    assert!(Arc::strong_count(&memory) == 1 && launched.is_complete()?);
    assert_eq!(y.to_vec()?, [churn(slow_rounds(&dev)).wrapping_add(5); 4]);
    Ok(())
}

#[test]
fn a_foreign_stream_takes_launches_and_is_left_alive() -> Result<()> {
    let dev = Device::best()?;
    let Some(context) = dev.raw_context() else { return skip("this needs CUDA") };
    let (x, mut y) = (dev.upload(&[1, 2])?, dev.zeros(2)?);
    let (mut current, mut handle) = (std::ptr::null_mut(), std::ptr::null_mut::<c_void>());
    let symbol = |name| dev.driver_symbol(name).unwrap().as_ptr();
    dev.make_current()?;
    // SAFETY: the types are those of `cuda.h`, and the stream outlives its wrapper.
    unsafe {
        type Handle = *mut c_void;
        let get = std::mem::transmute::<Handle, extern "C" fn(&mut Handle) -> i32>(symbol("cuCtxGetCurrent"));
        let create = std::mem::transmute::<Handle, extern "C" fn(&mut Handle, u32) -> i32>(symbol("cuStreamCreate"));
        let destroy = std::mem::transmute::<Handle, extern "C" fn(Handle) -> i32>(symbol("cuStreamDestroy_v2"));
        assert_eq!((get(&mut current), create(&mut handle, 1), current), (0, 0, context.as_ptr()));
        include_kernel!(mix).launch(Stream::from_raw(&dev, handle, ())?, 1, &x, &mut y)?;
        assert_eq!(destroy(handle), 0);
    }
    assert_eq!((y.to_vec()?, dev.driver_symbol("cuNoSuchFunction")), (vec![2, 3], None));
    Ok(())
}

#[test]
fn untyped_launches_take_untracked_memory_and_are_checked() -> Result<()> {
    let dev = Device::best()?;
    let (mut host, mut y) = (vec![4u32; 1024], dev.zeros::<u32>(2)?);
    // SAFETY: the vector is registered until the launch is complete, and wrong arguments never reach the kernel.
    unsafe {
        let x = raw::register(&dev, host.as_mut_ptr().cast(), 4096)?;
        let run = |args: &[Arg<'_>]| launch(&dev, mix::__image(), &Config::NEW, args);
        let (k, x) = (|| Arg::value(b"\x01\0\0\0".as_slice()), || Arg::address(x));
        fails(run(&[k()]), InvalidArgument, &["takes 3 arguments, not 1"]);
        fails(run(&[Arg::value(&1u8), x(), Arg::write(&mut y)]), InvalidArgument, &["`k: u32`", "1 bytes"]);
        fails(run(&[k(), x(), Arg::write(&mut y)]), InvalidArgument, &["`x:", "0 sizes"]);
        fails(run(&[k(), x().with_words(&[2]), Arg::read(&y)]), InvalidArgument, &["`y:", "read-only"]);
        run(&[k(), x().with_words(&[2]), Arg::write(&mut y)])?;
        assert_eq!(y.to_vec()?, [5, 5]);
        raw::unregister(&dev, host.as_mut_ptr().cast())?;
    }
    assert_eq!(dev.raw_stream().is_null(), dev.backend() == Backend::Cpu);
    Ok(())
}
