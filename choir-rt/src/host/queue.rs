//! Where work goes: a device's own stream, another stream, or a graph.

use super::allocation::Allocation;
use super::engine::{Command, Port};
use super::{Device, Error, Recorder, Result, Stream};
use std::sync::Arc;

/// The first argument of a launch: a [`Device`], a [`Stream`] or a [`Recorder`], or a reference to one.
pub trait Queue: sealed::Sealed {
    /// The device that the work runs on.
    fn device(&self) -> &Device {
        self.destination().device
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
