//! Queues of work that may overlap.

use super::backend::Handle;
use super::destination::Destination;
use super::engine::OpenStream;
use super::{Backend, Buffer, Device, Event, Result, View, transfer};
use crate::kernel::DeviceCopy;
use bytemuck::Zeroable;
use std::fmt;

/// A queue of work on a device, from [`Device::stream`].
///
/// Work in one stream runs in order, and work in different streams may overlap. Where two streams use one buffer,
/// choir makes the later work wait for the earlier. Dropping a stream neither waits for its work nor cancels it.
/// On the CPU another thread does a stream's work, whereas a device's own stream does it within each call.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (first, second) = (dev.stream()?, dev.stream()?);
/// let (source, mut target) = (first.upload(&[1u8, 2])?, second.zeros(2)?);
/// second.copy(&source, &mut target)?; // It waits for the upload.
/// assert_eq!(target.to_vec()?, [1, 2]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub struct Stream {
    device: Device,
    open: OpenStream,
    /// What keeps a foreign stream alive. It is dropped after the stream has been closed.
    _owner: Option<Box<dyn Send + Sync>>,
}

impl Device {
    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        Stream::open(self, None)
    }
}

impl Stream {
    pub(super) fn open(device: &Device, foreign: Option<(Handle, Box<dyn Send + Sync>)>) -> Result<Self> {
        let (engine, (handle, owner)) = (device.engine(), foreign.unzip());
        let open = engine.open_stream(device.own_stream().session, handle);
        let mut open = open.map_err(|error| error.during("open a stream", engine))?;
        open.has_backlog = device.backend() == Backend::Cpu && !open.is_foreign;
        Ok(Self { device: device.clone(), open, _owner: owner })
    }

    #[inline]
    pub(super) fn destination(&self) -> Destination<'_> {
        Destination { device: &self.device, stream: self.open, recorder: None }
    }

    /// The device that it was made from.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// [`Device::upload`] in this stream.
    pub fn upload<T: DeviceCopy>(&self, values: &[T]) -> Result<Buffer<T>> {
        Buffer::upload(self.destination(), values)
    }

    /// [`Device::zeros`] in this stream.
    pub fn zeros<T: DeviceCopy + Zeroable>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeros(self.destination(), len)
    }

    /// [`Device::filled`] in this stream.
    pub fn filled<T: DeviceCopy>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        Buffer::filled(self.destination(), len, value)
    }

    /// Copies `source` to `target`, asynchronously. They have one length and are on this device, in buffers or in
    /// [`Pinned`](crate::Pinned) memory.
    pub fn copy<T: DeviceCopy>(&self, source: &View<T>, target: &mut View<T>) -> Result<()> {
        transfer::copy(self.destination(), source, target).map_err(|error| self.destination().failed("copy", error))
    }

    /// [`View::copy_from`] in this stream.
    pub fn write<T: DeviceCopy>(&self, values: &[T], target: &mut View<T>) -> Result<()> {
        transfer::write(self.destination(), target, values).map_err(|error| self.destination().failed("write", error))
    }

    /// [`View::fill`] in this stream.
    pub fn fill<T: DeviceCopy>(&self, target: &mut View<T>, value: T) -> Result<()> {
        transfer::fill(self.destination(), target, value).map_err(|error| self.destination().failed("fill", error))
    }

    /// An event after the work that is now in the stream.
    pub fn event(&self) -> Result<Event> {
        Event::record(self.destination())
    }

    /// Makes later work in this stream wait for `event`. If that is of another back end, the host waits for it.
    ///
    /// Work that shares a buffer is ordered without this.
    pub fn wait(&self, event: &Event) -> Result<()> {
        event.precede(self.destination())
    }

    /// Waits for its work. It fails if one of its kernels panicked and no call has reported that yet.
    pub fn synchronize(&self) -> Result<()> {
        let engine = self.device.engine();
        engine.drain(self.open).map_err(|error| error.during("synchronize a stream", engine))?;
        engine.report_panics(|stream| stream.identity == self.open.identity)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.device.engine().close_stream(self.open);
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("device", &self.device.name()).finish_non_exhaustive()
    }
}
