//! Points in a stream, for waiting and for timing.

use super::backend::{Driver, Handle};
use super::destination::Destination;
use super::engine::Point;
use super::{Device, Error, Result};
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// A point in a stream, from [`Stream::event`](crate::Stream::event) or [`Device::event`]. It can be awaited.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let start = dev.event()?;
/// let _ones = dev.filled(1 << 20, 1.0f32)?;
/// println!("the fill took {:?}", dev.event()?.elapsed_since(&start)?);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub struct Event(Arc<Recorded>);

/// A future's thread shares it, and may outlast the [`Event`].
struct Recorded {
    device: Device,
    /// Null on the CPU.
    handle: Handle,
    point: Point,
    /// When it happened, on the CPU.
    time: Arc<OnceLock<Instant>>,
}

impl Device {
    /// An event after the work that is now in the device's own stream.
    pub fn event(&self) -> Result<Event> {
        Event::record(self.destination())
    }

    /// Makes later work in the device's own stream wait for `event`. See [`Stream::wait`](crate::Stream::wait).
    pub fn wait(&self, event: &Event) -> Result<()> {
        event.precede(self.destination())
    }
}

impl Event {
    pub(super) fn record(on: Destination<'_>) -> Result<Self> {
        let engine = on.device.engine();
        let recorded = on.expect_unrecorded("an event").and_then(|()| {
            let driver = engine.enter()?;
            let time = Arc::default();
            // This comes first, so that the driver's event follows all the operations up to the point.
            let point = engine.stamp(on.stream, &time);
            let event = Recorded { device: on.device.clone(), handle: driver.create_event(true)?, point, time };
            driver.record_event(event.handle, on.stream.handle).map(|()| Self(Arc::new(event)))
        });
        recorded.map_err(|error| on.failed("record an event", error))
    }

    pub(super) fn share(&self) -> Self {
        Self(Arc::clone(&self.0))
    }

    pub(super) fn device(&self) -> &Device {
        &self.0.device
    }

    pub(super) fn handle(&self) -> Handle {
        self.0.handle
    }

    pub(super) fn point(&self) -> Point {
        self.0.point
    }

    /// Makes the destination's later work wait for this.
    pub(super) fn precede(&self, on: Destination<'_>) -> Result<()> {
        let engine = on.device.engine();
        on.expect_unrecorded("a wait for an event").map_err(|error| on.failed("make a stream wait", error))?;
        if on.device.backend() != self.device().backend() {
            return self.synchronize();
        } else if on.device == self.device() && !engine.is_asynchronous {
            engine.follow_job(on.stream, self.point());
            return Ok(());
        }
        let waiting = engine.enter().and_then(|driver| driver.make_wait(on.stream.handle, self.handle()));
        waiting.map_err(|error| on.failed("make a stream wait", error))
    }

    fn ask<R>(&self, operation: &str, call: impl FnOnce(&dyn Driver) -> Result<R>) -> Result<R> {
        let engine = self.device().engine();
        engine.enter().and_then(call).map_err(|error| error.during(operation, engine))
    }

    /// Whether the work before it is complete.
    pub fn is_complete(&self) -> Result<bool> {
        let engine = self.device().engine();
        let Point { stream, number } = self.point();
        self.ask("query an event", |driver| {
            if !engine.is_asynchronous {
                return Ok(engine.lock().is_complete(stream, number));
            }
            let has_happened = driver.has_happened(self.handle())?;
            if has_happened {
                engine.lock().waited(stream, number, Ok(()))?;
            }
            Ok(has_happened)
        })
    }

    /// Waits for the work before it, asleep. This does not report panics. Async code awaits the event instead.
    pub fn synchronize(&self) -> Result<()> {
        let engine = self.device().engine();
        let Point { stream, number } = self.point();
        self.ask("wait for an event", |driver| {
            if !engine.is_asynchronous {
                return engine.wait(stream, number);
            }
            let waited = driver.synchronize_event(self.handle());
            // Told of this, the engine need not wait for later work when the host next uses a buffer.
            engine.lock().waited(stream, number, waited)
        })
    }

    /// Waits for both events, and gives the device's time from `start` to this one, or zero if this came first.
    /// It fails if they are of different devices.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        if start.device() != self.device() {
            let reason = Error::invalid(format_args!("the start is on another device, {}", start.device().name()));
            return Err(reason.during("time two events", self.device().engine()));
        }
        start.synchronize()?;
        self.synchronize()?;
        let elapsed = self.ask("time two events", |driver| driver.elapsed(start.handle(), self.handle()))?;
        Ok(elapsed.unwrap_or_else(|| self.0.time.wait().saturating_duration_since(*start.0.time.wait())))
    }
}

impl Drop for Recorded {
    fn drop(&mut self) {
        if self.handle != Handle::NULL {
            // SAFETY: this is the handle's last use. The driver keeps a pending event until it has happened.
            let _ = self.device.engine().enter().map(|driver| unsafe { driver.destroy_event(self.handle) });
        }
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Event").field("device", &self.device().name()).finish_non_exhaustive()
    }
}
