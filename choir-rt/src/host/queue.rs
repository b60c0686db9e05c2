//! What takes work: a device's own stream, another stream, or a graph.

use super::destination::Destination;
use super::{Buffer, Device, Recorder, Result, Stream, View, transfer};
use crate::kernel::DeviceCopy;
use bytemuck::{Pod, Zeroable};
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

    /// Whether work that this thread gives it now would be recorded in a graph, and not run.
    fn is_recording(&self) -> bool {
        self.destination().find_recorder().is_some()
    }

    /// A buffer of zeros, for scratch space in code that takes any queue.
    ///
    /// In a graph, each replay starts from zeros.
    fn zeros<T: DeviceCopy + Zeroable>(&self, len: usize) -> Result<Buffer<T>>
    where
        Self: Sized,
    {
        Buffer::zeros(self.destination(), len)
    }

    /// A buffer that is not filled, for scratch space that a kernel is about to write. Nor does a graph fill it.
    ///
    /// # Safety
    /// Each element is written before it is read, other than through a [`Scatter`](crate::Scatter). In a graph, that
    /// holds for each replay.
    unsafe fn uninit<T: DeviceCopy + Pod>(&self, len: usize) -> Result<Buffer<T>>
    where
        Self: Sized,
    {
        // SAFETY: the caller's promise.
        unsafe { Buffer::uninit(self.destination(), len) }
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
