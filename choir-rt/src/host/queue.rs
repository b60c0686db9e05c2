//! Where work goes: a device's own stream, another stream, or a graph.

use super::allocation::Allocation;
use super::engine::{Command, Port};
use super::{Buffer, Device, Error, Recorder, Result, Stream, View, transfer};
use crate::kernel::DeviceCopy;
use bytemuck::Zeroable;
use std::sync::Arc;

/// The first argument of a launch: a [`Device`], a [`Stream`] or a [`Recorder`], or a reference to one.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// use choir_rt::{Queue, Result, View};
///
/// fn clear(on: impl Queue, counts: &mut View<u32>) -> Result<()> {
///     on.fill(counts, 0)
/// }
/// let mut counts = dev.upload(&[1, 2])?;
/// clear(&dev, &mut counts)?;
/// clear(&dev.stream()?, &mut counts)?;
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub trait Queue: sealed::Sealed {
    /// The device that the work runs on.
    fn device(&self) -> &Device {
        self.destination().device
    }

    /// A buffer of zeros, for scratch space in code that takes any queue.
    ///
    /// A [`Recorder`] zeroes it at once, and not at each replay: [`Queue::fill`] does that.
    fn zeros<T: DeviceCopy + Zeroable>(&self, len: usize) -> Result<Buffer<T>>
    where
        Self: Sized,
    {
        Buffer::zeros(Destination { recorder: None, ..self.destination() }, len)
    }

    /// Sets every element of `target` to `value`, in order with the queue's other work.
    fn fill<T: DeviceCopy>(&self, target: &mut View<T>, value: T) -> Result<()>
    where
        Self: Sized,
    {
        let on = self.destination();
        transfer::fill(on, target, value).map_err(|error| on.failed("fill a buffer", error))
    }
}

pub(super) mod sealed {
    pub trait Sealed {
        fn destination(&self) -> super::Destination<'_>;
    }
}

#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub(super) device: &'a Device,
    pub(super) port: Port,
    pub(super) recorder: Option<&'a Recorder>,
}

impl Destination<'_> {
    #[cold]
    pub(super) fn failed(self, operation: impl std::fmt::Display, error: Error) -> Error {
        error.during(operation, self.device.engine())
    }

    /// # Safety
    /// `allocations` are those of the command. They are on this device, and are borrowed as the command uses them.
    /// A kernel is safe to run with its arguments.
    #[inline]
    pub(super) unsafe fn submit<'a>(
        self,
        command: Command<'_>,
        mut allocations: impl Iterator<Item = &'a Allocation>,
    ) -> Result<()> {
        if let Some(recorder) = self.recorder {
            recorder.push(command.into_owned(), allocations);
            return Ok(());
        }
        let engine = self.device.engine();
        let _replays = if engine.gpu.is_none() { allocations.find_map(Allocation::hold_replays) } else { None };
        // SAFETY: the caller's promise, and replays are held off where the stream does not order them.
        unsafe { engine.submit(self.port, &command) }
    }
}

macro_rules! queues {
    ($([$($generics:tt)*] $queue:ty => |$this:ident| $destination:expr;)*) => {$(
        impl<$($generics)*> Queue for $queue {}

        impl<$($generics)*> sealed::Sealed for $queue {
            #[inline]
            fn destination(&self) -> Destination<'_> {
                let $this = self;
                $destination
            }
        }
    )*};
}

queues! {
    [] Device => |device| Device::destination(device);
    [] Stream => |stream| Stream::destination(stream);
    [] Recorder => |recorder| Recorder::destination(recorder);
    [Q: Queue + ?Sized] &Q => |queue| Q::destination(queue);
    [Q: Queue + ?Sized] &mut Q => |queue| Q::destination(queue);
    [Q: Queue + ?Sized] Arc<Q> => |queue| Q::destination(queue);
}
