//! Futures for events, streams and downloads. They need no particular executor.

use super::allocation::Terms;
use super::backend::{MemoryKind, Pointer, Span};
use super::destination::Destination;
use super::{Buffer, Error, ErrorKind, Event, Result, Stream, View, lock, transfer};
use crate::kernel::DeviceCopy;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

/// The future of work that is already in a stream: an [`Event`], [`Stream::synchronize_async`] or a download.
///
/// One of choir's threads sleeps until the work is complete, and then wakes the task. The future borrows nothing.
/// Dropping it, or forgetting it, neither waits for the work nor cancels it, and leaves a panic for the next call to report.
///
/// ```
/// async fn sevens(dev: &choir_rt::Device) -> choir_rt::Result<Vec<u32>> {
///     let stream = dev.stream()?;
///     let values = stream.filled(1 << 20, 7)?;
///     stream.event()?.await?;
///     values.to_vec_async().await
/// }
/// ```
#[must_use = "the work goes on, but its result and its errors are seen only by awaiting this"]
pub struct Pending<T>(Arc<Mutex<Slot<T>>>);

enum Slot<T> {
    Waiting(Option<Waker>),
    Ready(Outcome<T>),
    Taken,
}

/// Gives the result, in the last poll. A panic counts as reported only then, so a future that is dropped loses none.
type Outcome<T> = Box<dyn FnOnce() -> Result<T> + Send>;

fn settled<T: Send + 'static>(result: Result<T>) -> Outcome<T> {
    Box::new(move || result)
}

impl<T: Send + 'static> Pending<T> {
    fn ready(result: Result<T>) -> Self {
        Self(Arc::new(Mutex::new(Slot::Ready(settled(result)))))
    }

    /// Gives the result of `finish`, which another thread calls once the event has happened.
    fn after(event: Event, finish: impl FnOnce(Result<()>) -> Outcome<T> + Send + 'static) -> Self {
        let slot = Arc::new(Mutex::new(Slot::Waiting(None)));
        let future = Self(Arc::clone(&slot));
        let (engine, point) = (event.device().engine(), event.point());
        let task = move || {
            let waited = event.synchronize();
            // Whoever is woken must find that all which the wait held is gone.
            drop(event);
            let outcome = finish(waited);
            let before = std::mem::replace(&mut *lock(&slot), Slot::Ready(outcome));
            if let Slot::Waiting(Some(waker)) = before {
                // A waker's panic must not end the thread, which other futures depend on.
                let _ = catch_unwind(AssertUnwindSafe(|| waker.wake()));
            }
        };
        engine.watch(point, Box::new(task));
        future
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let waiting = Slot::Waiting(Some(context.waker().clone()));
        let mut slot = lock(&self.0);
        let next = if matches!(*slot, Slot::Waiting(_)) { waiting } else { Slot::Taken };
        let before = std::mem::replace(&mut *slot, next);
        drop(slot);
        match before {
            Slot::Waiting(_) => Poll::Pending,
            Slot::Ready(outcome) => Poll::Ready(outcome()),
            Slot::Taken => Poll::Ready(Err(Error::invalid("the future was polled again after it gave its result"))),
        }
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        // The waker may keep a whole task alive. It is dropped with the lock released.
        let _before = std::mem::replace(&mut *lock(&self.0), Slot::Taken);
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_complete = !matches!(*lock(&self.0), Slot::Waiting(_));
        f.debug_struct("Pending").field("is_complete", &is_complete).finish()
    }
}

/// As [`Event::synchronize`], with no thread blocked but choir's own.
impl IntoFuture for &Event {
    type Output = Result<()>;
    type IntoFuture = Pending<()>;

    fn into_future(self) -> Pending<()> {
        match self.is_complete() {
            Ok(false) => Pending::after(self.share(), settled),
            known => Pending::ready(known.map(drop)),
        }
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = Pending<()>;

    fn into_future(self) -> Pending<()> {
        (&self).into_future()
    }
}

impl Stream {
    /// [`Stream::synchronize`] as a future, for the work that is now in the stream.
    pub fn synchronize_async(&self) -> Pending<()> {
        let (engine, identity) = (self.device().engine(), self.destination().stream.identity);
        // Panics are kept only as long as their device is open.
        let device = self.device().clone();
        let report = move |waited: Result<()>| -> Outcome<()> {
            let _open = device;
            let report = engine.report_panics_later(move |stream| stream.identity == identity);
            Box::new(move || waited.and_then(|()| report()))
        };
        self.event().map_or_else(|error| Pending::ready(Err(error)), |event| Pending::after(event, report))
    }

    /// [`View::to_vec_async`] in this stream.
    pub fn download<T: DeviceCopy>(&self, view: &View<T>) -> Pending<Vec<T>> {
        download(self.destination(), view).unwrap_or_else(|error| Pending::ready(Err(view.failed("read", error))))
    }
}

impl<T: DeviceCopy> View<T> {
    /// [`View::to_vec`] as a future. It gives the elements as the work so far leaves them, whatever is done to the
    /// view after this call.
    pub fn to_vec_async(&self) -> Pending<Vec<T>> {
        let own = self.device().destination();
        let started = if self.allocation().engine.is_asynchronous {
            download(own, self)
        } else {
            // The device's own stream would wait and copy within this call.
            self.device().stream().and_then(|stream| download(stream.destination(), self))
        };
        started.unwrap_or_else(|error| Pending::ready(Err(self.failed("read", error))))
    }
}

fn download<T: DeviceCopy>(on: Destination<'_>, view: &View<T>) -> Result<Pending<Vec<T>>> {
    on.expect_unrecorded("a read by the host")?;
    view.allocation().expect_on(on.device.engine(), "it")?;
    if on.device.engine().driver.has_own_memory() {
        // Only a copy to pinned memory leaves the host free.
        let staging = Buffer::new(on, MemoryKind::Pinned, view.len(), None, |on, to| transfer::copy(on, view, to))?;
        let target = staging.region().map(|region| region.span);
        return after_copy(on, target, move || staging.to_vec());
    }
    let mut landing = Landing::new(on, view.len())?;
    transfer::copy(on, view, &mut landing.buffer)?;
    let target = landing.buffer.region().map(|region| region.span);
    // SAFETY: the copy covers the buffer.
    after_copy(on, target, move || unsafe { landing.into_vec() })
}

/// The future of the stream's last operation, which is a copy to `target`. `take` owns that, and gives its elements.
fn after_copy<T: DeviceCopy>(
    on: Destination<'_>,
    target: Option<Span>,
    take: impl FnOnce() -> Result<Vec<T>> + Send + 'static,
) -> Result<Pending<Vec<T>>> {
    let engine = on.device.engine();
    let finish = move |waited: Result<()>| -> Outcome<Vec<T>> {
        match target.and_then(|span| engine.lock().spoiled.cause(span)) {
            Some(cause) if waited.is_ok() => Box::new(move || Err(cause.report())),
            _ => settled(waited.and_then(|()| take())),
        }
    };
    Ok(Pending::after(Event::record(on)?, finish))
}

/// A vector whose room the device fills.
struct Landing<T> {
    /// It is dropped first, which waits for the work on the room.
    buffer: Buffer<T>,
    values: Vec<T>,
}

impl<T: DeviceCopy> Landing<T> {
    fn new(on: Destination<'_>, len: usize) -> Result<Self> {
        let mut values = Vec::<T>::new();
        values.try_reserve_exact(len).map_err(|_| Error::new(ErrorKind::OutOfMemory, "the host has no room for it"))?;
        let room = Pointer::on_host(values.as_mut_ptr());
        // SAFETY: the room outlives the buffer, which is private and is only written.
        let buffer = unsafe { Buffer::foreign(on.device, room, len, Terms::default(), Box::new(()))? };
        Ok(Self { buffer, values })
    }

    /// # Safety
    /// Work that writes all of the buffer has been submitted.
    unsafe fn into_vec(mut self) -> Result<Vec<T>> {
        let len = self.buffer.len();
        self.buffer.wait_and_check(false)?;
        drop(self.buffer);
        // SAFETY: the caller's promise, and that work is complete.
        unsafe { self.values.set_len(len) };
        Ok(self.values)
    }
}
