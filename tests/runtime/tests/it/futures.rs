//! Awaited events, streams and downloads, and streams on the CPU, whose work runs after its call.

use crate::support::{emulated, fails, mix_on_host, slow_rounds};
use choir_rt::ErrorKind::{Driver, InvalidArgument, Panic};
use choir_rt::prelude::*;
use choir_rt::{Backend, Result, Stream};
use choir_runtime_tests::{churn, gather, mix, slow_copy, slow_store};
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

struct Bell(mpsc::Sender<()>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

/// An executor that polls only when it is woken, with a new waker each time.
fn block_on<F: IntoFuture>(future: F) -> F::Output {
    let mut future = pin!(future.into_future());
    loop {
        let (bell, rung) = mpsc::channel();
        let waker = Waker::from(Arc::new(Bell(bell)));
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        rung.recv_timeout(Duration::from_secs(120)).expect("the future should wake its task");
    }
}

fn is_pending<F: Future + Unpin>(future: &mut F) -> bool {
    std::pin::Pin::new(future).poll(&mut Context::from_waker(Waker::noop())).is_pending()
}

/// Gives a stream on the CPU about a second's work, during which a test's calls take microseconds.
fn keep_busy(stream: &Stream) -> Result<Buffer<u32>> {
    let mut noise = stream.zeros(1)?;
    include_kernel!(slow_copy).launch(stream, 400_000_000, &stream.zeros(1)?, &mut noise)?;
    Ok(noise)
}

#[test]
fn a_download_has_the_elements_as_they_were_at_its_call() -> Result<()> {
    let dev = Device::best()?;
    let (stream, rounds) = (dev.stream()?, slow_rounds(&dev));
    let (x, mut y) = (dev.upload(&[1, 2, 3])?, dev.zeros(3)?);
    include_kernel!(slow_copy).launch(&stream, rounds, &x, &mut y)?;
    let (whole, part) = (y.to_vec_async(), stream.download(y.slice(1..)?));
    y.fill(0)?;
    drop((y, stream));
    let expected = [1, 2, 3].map(|x| churn(rounds).wrapping_add(x));
    assert_eq!(std::thread::spawn(|| block_on(part)).join().unwrap()?, expected[1..]);
    assert_eq!(block_on(whole)?, expected);
    assert!(block_on(x.slice(..0)?.to_vec_async())?.is_empty());
    assert_eq!(block_on(dev.filled(2, ())?.to_vec_async())?, [(); 2]);
    Ok(())
}

#[test]
fn events_are_awaited_in_any_order_and_more_than_once() -> Result<()> {
    let dev = Device::best()?;
    let (stream, x, mut y) = (dev.stream()?, dev.upload(&[1; 8])?, dev.pinned(8)?);
    let (mut events, mut expected) = (Vec::new(), [0; 8]);
    for k in 0..20 {
        include_kernel!(mix).launch(&stream, k, &x, &mut y)?;
        mix_on_host(k, &[1; 8], &mut expected);
        events.push(stream.event()?);
    }
    let futures: Vec<_> = events.iter().rev().chain(&events).map(IntoFuture::into_future).collect();
    futures.into_iter().try_for_each(block_on)?;
    assert!(events.iter().all(|event| event.is_complete().unwrap()));
    assert_eq!(y.as_slice()?, expected);
    block_on(dev.event()?)
}

#[test]
fn futures_report_panics_as_the_blocking_calls_do() -> Result<()> {
    let dev = Device::best()?;
    let (stream, table, mut found) = (dev.stream()?, dev.upload(&[1])?, dev.zeros(1)?);
    include_kernel!(gather).launch(&stream, &table, &table, &mut found)?;
    block_on(stream.event()?)?;
    fails(block_on(stream.synchronize_async()), Panic, &["gather", "index out of bounds"]);
    block_on(stream.synchronize_async())?;
    fails(block_on(found.to_vec_async()), Panic, &["gather"]);
    fails(dev.record(|_| block_on(table.to_vec_async()).map(drop)), InvalidArgument, &["a read by the host"]);
    Ok(())
}

#[test]
fn a_future_that_is_not_awaited_leaves_a_panic_for_the_next_call() -> Result<()> {
    let dev = Device::best()?;
    let (stream, table, mut found) = (dev.stream()?, dev.upload(&[1])?, dev.zeros(1)?);
    include_kernel!(gather).launch(&stream, &table, &table, &mut found)?;
    drop((stream.synchronize_async(), stream.download(&found)));
    let kept = (stream.synchronize_async(), stream.download(&found));
    // One thread completes a stream's futures in their order.
    block_on(stream.download(&table))?;
    fails(stream.synchronize(), Panic, &["gather"]);
    block_on(kept.0)?;
    fails(block_on(kept.1), Panic, &["gather"]);
    Ok(())
}

#[test]
fn dropped_and_forgotten_futures_leave_memory_to_its_next_user() -> Result<()> {
    let dev = Device::best()?;
    let (stream, rounds, x) = (dev.stream()?, slow_rounds(&dev), dev.upload(&[1; 64])?);
    for round in 0..20 {
        let mut y = stream.zeros(64)?;
        include_kernel!(slow_copy).launch(&stream, rounds, &x, &mut y)?;
        let mut futures = (y.to_vec_async(), stream.event()?.into_future());
        is_pending(&mut futures.0);
        if round % 2 == 0 {
            drop(futures)
        } else {
            std::mem::forget(futures)
        }
        drop(y);
        let (next, on_host) = (dev.filled(64, round)?, vec![round; 64]);
        stream.synchronize()?;
        assert_eq!(next.to_vec()?, on_host);
    }
    Ok(())
}

#[test]
fn no_call_waits_for_a_busy_stream_on_the_cpu() -> Result<()> {
    // Another test may have the address of a buffer.
    crate::support::alone(&[], no_call_waits)
}

fn no_call_waits() -> Result<()> {
    let dev = Device::open("cpu")?;
    dev.zeros::<u32>(1)?.as_raw();
    let (stream, other, mut x) = (dev.stream()?, dev.stream()?, dev.zeros(1)?);
    let start = stream.event()?;
    let mut noise = keep_busy(&stream)?;
    let end = stream.event()?;
    stream.copy(&noise, &mut x)?;
    stream.write(&[5], &mut noise)?;
    let graph = dev.record(|graph| include_kernel!(mix).launch(graph, 0, &noise, &mut x))?;
    graph.replay(&stream)?;
    other.wait(&end)?;
    let mut download = x.to_vec_async();
    let mut follower = other.synchronize_async();
    drop(x.to_vec_async());
    assert_eq!(block_on(dev.stream()?.filled(1, 9)?.to_vec_async())?, [9]);
    assert!(is_pending(&mut download) && is_pending(&mut follower) && !end.is_complete()?);

    block_on(follower)?;
    assert!(end.is_complete()? && end.elapsed_since(&start)? > Duration::ZERO);
    let result = block_on(download)?;
    assert!(result != [5] && result == x.to_vec()?);
    assert_eq!(noise.to_vec()?, [5]);
    Ok(())
}

#[test]
fn work_on_an_address_that_the_program_has_is_complete_when_its_call_returns() -> Result<()> {
    let dev = Device::open("cpu")?;
    let (stream, rounds) = (dev.stream()?, 2_000_000);
    let (mut y, mut z) = (stream.zeros::<u32>(1)?, stream.zeros::<u32>(1)?);
    include_kernel!(slow_copy).launch(&stream, rounds, &stream.zeros(1)?, &mut y)?;
    include_kernel!(slow_copy).launch(&stream, rounds, &y, &mut z)?;
    let address = std::ptr::with_exposed_provenance::<u32>(y.as_raw() as usize);
    // SAFETY: the buffer is alive, and its work is complete.
    let read = || unsafe { address.read() };
    assert_eq!(read(), churn(rounds));
    include_kernel!(slow_copy).launch(&stream, rounds, &z, &mut y)?;
    assert_eq!(read(), churn(rounds).wrapping_mul(3));
    Ok(())
}

#[test]
fn a_kernel_that_may_have_an_address_is_complete_when_its_launch_returns() -> Result<()> {
    crate::support::alone(&[], || {
        let dev = Device::open("cpu")?;
        let (stream, mut y, rounds) = (dev.stream()?, dev.zeros::<u32>(1)?, 2_000_000);
        let loan = y.lend_mut(&stream)?;
        include_kernel!(slow_store).grid(1).launch(&stream, rounds, loan.address())?;
        drop(loan);
        assert_eq!(y.to_vec()?, [churn(rounds)]);
        include_kernel!(slow_store).grid(1).launch(&stream, rounds + 1, y.as_raw())?;
        assert_eq!(y.to_vec()?, [churn(rounds + 1)]);
        Ok(())
    })
}

#[test]
fn the_last_handle_waits_for_a_stream_on_the_cpu() -> Result<()> {
    crate::support::alone(&[], || {
        for k in 0..200 {
            let dev = Device::open("cpu")?;
            let stream = dev.stream()?;
            let mut y = stream.filled(1000, k)?;
            include_kernel!(slow_copy).launch(&stream, 100, &stream.zeros(1000)?, &mut y)?;
            assert_eq!(dev.filled(1000, k)?.to_vec()?, [k; 1000]);
        }
        Ok(())
    })
}

fn sleeps_and_frees(backend: Backend, name: &str, query: &str) -> Result<()> {
    emulated(backend, &[("CHOIR_EMULATOR_HIP", "gfx942")], |driver| {
        let dev = Device::open(name)?;
        let stream = dev.stream()?;
        let y = stream.filled(4, 7u32)?;
        let (spins, queries) = (driver.count("spinning_waits"), driver.count(query));
        assert_eq!(block_on(y.to_vec_async())?, [7; 4]);
        block_on(stream.synchronize_async())?;
        block_on(stream.event()?)?;
        assert_eq!((driver.count("spinning_waits"), driver.count(query)), (spins, queries + 1));
        stream.synchronize()?;
        assert_eq!(driver.count("spinning_waits"), spins + 1);
        drop((y, stream, dev));
        driver.assert_clean();
        Ok(())
    })
}

#[test]
fn no_thread_spins_on_cuda() -> Result<()> {
    sleeps_and_frees(Backend::Cuda, "cuda:0", "cuEventQuery")
}

#[test]
fn no_thread_spins_on_hip() -> Result<()> {
    sleeps_and_frees(Backend::Hip, "hip:0", "hipEventQuery")
}

#[test]
fn a_crash_ends_the_futures_that_wait_for_it() -> Result<()> {
    emulated(Backend::Cuda, &[], |_| {
        let dev = Device::open("cuda:0")?;
        let (stream, mut y) = (dev.stream()?, dev.zeros(4)?);
        // SAFETY: this breaks the contract on purpose. The emulator checks every address, as a GPU does.
        let wild = unsafe { Buffer::<u32>::from_raw(&dev, 0x1000, 4, ())? };
        include_kernel!(mix).launch(&stream, 0, &wild, &mut y)?;
        fails(block_on(stream.download(&y)), Driver, &["cuda:0", "mix", "700"]);
        Ok(())
    })
}
