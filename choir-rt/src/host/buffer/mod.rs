//! Owned device memory.

mod slices;
pub(super) mod transfer;

use super::allocation::{Allocation, Terms, bytes_for};
use super::backend::{MemoryKind, Pointer};
use super::destination::Destination;
use super::recording::RecordedBuffer;
use super::{Device, Error, Result, View};
use crate::kernel::DeviceCopy;
use bytemuck::Zeroable;
use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// Elements in a device's memory, aligned to 256 bytes. It derefs to a [`View`].
///
/// It may be dropped at any time and on any thread: work in flight keeps the memory.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut buffer = dev.zeros::<u32>(3)?;
/// buffer.copy_from(&[1, 2, 3])?;
/// buffer.slice_mut(1..)?.fill(7)?;
/// assert_eq!(buffer.to_vec()?, [1, 7, 7]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub struct Buffer<T> {
    allocation: Arc<Allocation>,
    len: usize,
    element: PhantomData<T>,
}

impl Device {
    /// A buffer with a copy of `values`.
    pub fn upload<T: DeviceCopy>(&self, values: &[T]) -> Result<Buffer<T>> {
        Buffer::upload(self.destination(), values)
    }

    /// A buffer of `len` zeros.
    pub fn zeros<T: DeviceCopy + Zeroable>(&self, len: usize) -> Result<Buffer<T>> {
        Buffer::zeros(self.destination(), len)
    }

    /// A buffer of `len` copies of `value`.
    pub fn filled<T: DeviceCopy>(&self, len: usize, value: T) -> Result<Buffer<T>> {
        Buffer::filled(self.destination(), len, value)
    }
}

impl<T: DeviceCopy> Buffer<T> {
    /// A buffer that `initialise` writes in full. If that fails, nobody sees the memory.
    ///
    /// `pattern` is that of a fill that does the same, if there is one. It spares a graph a copy of the first value.
    pub(super) fn new<'a>(
        on: Destination<'a>,
        kind: MemoryKind,
        len: usize,
        pattern: Option<&[u8]>,
        initialise: impl FnOnce(Destination<'a>, &mut View<T>) -> Result<()>,
    ) -> Result<Self> {
        let made = bytes_for::<T>(len).and_then(|bytes| {
            let allocation = Allocation::new(on.device, on.stream, kind, bytes)?;
            let mut buffer = Self { allocation, len, element: PhantomData };
            let Some(recorder) = on.find_recorder() else { return initialise(on, &mut buffer).map(|()| buffer) };
            let temporary = buffer.region().filter(|_| recorder.device() == on.device).map(|region| RecordedBuffer {
                allocation: Arc::clone(&buffer.allocation),
                region,
                pattern: pattern.map(Vec::from),
            });
            recorder.initialise(|| initialise(Destination { recorder: None, ..on }, &mut buffer), temporary)?;
            Ok(buffer)
        });
        made.map_err(|error| error.during(format_args!("allocate [{}; {len}]", type_name::<T>()), on.device.engine()))
    }

    pub(super) fn upload(on: Destination<'_>, values: &[T]) -> Result<Self> {
        Self::new(on, MemoryKind::Device, values.len(), None, |on, view| transfer::write(on, view, values))
    }

    pub(super) fn filled(on: Destination<'_>, len: usize, value: T) -> Result<Self> {
        let mut frozen = MaybeUninit::new(value);
        let pattern = transfer::pattern(on.device.engine(), 0, &mut frozen);
        Self::new(on, MemoryKind::Device, len, pattern, |on, view| transfer::fill(on, view, value))
    }

    pub(super) fn zeros(on: Destination<'_>, len: usize) -> Result<Self>
    where
        T: Zeroable,
    {
        Self::new(on, MemoryKind::Device, len, Some(&[0]), transfer::zero)
    }

    /// # Safety
    /// As for [`Queue::uninit`](crate::Queue::uninit).
    pub(super) unsafe fn uninit(on: Destination<'_>, len: usize) -> Result<Self> {
        let mut buffer = Self::new(on, MemoryKind::Device, len, None, transfer::discard)?;
        // As the graph's first use of the buffer, this spares each replay a first value.
        if on.find_recorder().is_some_and(|recorder| recorder.device() == on.device) {
            transfer::discard(on, &mut buffer)?;
        }
        Ok(buffer)
    }

    /// Takes in memory that another library allocated, with no copy.
    ///
    /// `owner` is whatever keeps the memory alive, or `()`. Dropping the buffer waits for choir's work on the memory,
    /// and then drops `owner`. It fails if `address` is null or not aligned for `T`.
    ///
    /// # Safety
    /// `address` is that of `len` valid elements on `device` (in its primary context, on CUDA), and stays so until
    /// `owner` is dropped. Earlier work on them is complete, and later work goes through this buffer or
    /// [`View::lend`] and [`View::lend_mut`].
    pub unsafe fn from_raw(device: &Device, address: u64, len: usize, owner: impl Send + 'static) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::adopt(device, address, len, Terms::default(), Box::new(owner)) }
    }

    /// # Safety
    /// As for [`Self::from_raw`].
    pub(super) unsafe fn adopt(
        device: &Device,
        address: u64,
        len: usize,
        terms: Terms,
        owner: Box<dyn Send>,
    ) -> Result<Self> {
        let engine = device.engine();
        let adopted = bytes_for::<T>(len).and_then(|bytes| {
            if bytes != 0 && (address == 0 || !address.is_multiple_of(align_of::<T>() as u64)) {
                return Err(Error::invalid(format_args!("the address {address:#x} is null or misaligned")));
            }
            let start =
                if engine.driver.has_own_memory() { Pointer::on_device(address) } else { Pointer::on_both(address) };
            // SAFETY: the caller's promise.
            unsafe { Self::foreign(device, start, len, terms, owner) }
        });
        let failed = |error: Error| error.during(format_args!("adopt [{}; {len}]", type_name::<T>()), engine);
        adopted.inspect(|buffer| buffer.allocation.expose()).map_err(failed)
    }

    /// # Safety
    /// `start` is that of `len` valid elements, which are the buffer's on these terms until `owner` is dropped.
    pub(super) unsafe fn foreign(
        device: &Device,
        start: Pointer,
        len: usize,
        terms: Terms,
        owner: Box<dyn Send>,
    ) -> Result<Self> {
        let allocation = Allocation::foreign(device, start, bytes_for::<T>(len)?, terms, owner)?;
        Ok(Self { allocation, len, element: PhantomData })
    }
}

impl<T> Deref for Buffer<T> {
    type Target = View<T>;

    #[inline]
    fn deref(&self) -> &View<T> {
        // SAFETY: the allocation holds `len` elements, and lives as long as this borrow.
        unsafe { &*View::at(self.allocation.key, 0, self.len) }
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut View<T> {
        // SAFETY: as for `deref`, and no other buffer has this allocation.
        unsafe { &mut *View::at(self.allocation.key, 0, self.len) }
    }
}

impl<T> AsRef<View<T>> for Buffer<T> {
    fn as_ref(&self) -> &View<T> {
        self
    }
}

impl<T> AsMut<View<T>> for Buffer<T> {
    fn as_mut(&mut self) -> &mut View<T> {
        self
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        View::fmt(self, f)
    }
}
