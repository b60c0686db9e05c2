//! Host memory that a GPU copies to and from while the host goes on.

use super::backend::MemoryKind;
use super::{Buffer, Device, Result, View, transfer};
use crate::kernel::DeviceCopy;
use bytemuck::Zeroable;
use std::fmt;
use std::ops::{Deref, DerefMut};

/// Page-locked host memory, from [`Device::pinned`].
///
/// It derefs to a [`View`], so [`Stream::copy`](crate::Stream::copy) moves it to and from a buffer asynchronously and
/// at the bus's full speed. A kernel can take it too, and then reads and writes it across the bus.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (stream, mut staging, mut x) = (dev.stream()?, dev.pinned::<f32>(2)?, dev.zeros(2)?);
/// staging.as_mut_slice()?.copy_from_slice(&[1.0, 2.0]);
/// stream.copy(&staging, &mut x)?;
/// assert_eq!(x.to_vec()?, [1.0, 2.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub struct Pinned<T>(pub(super) Buffer<T>);

impl Device {
    /// `len` zeros in page-locked host memory.
    pub fn pinned<T: DeviceCopy + Zeroable>(&self, len: usize) -> Result<Pinned<T>> {
        // SAFETY: the view is of the new pinned memory.
        let zero = |_, view: &mut _| unsafe { transfer::zero_from_host(view) };
        Buffer::new(self.destination(), MemoryKind::Pinned, len, None, zero).map(Pinned)
    }

    /// A copy of `values` in page-locked host memory.
    pub fn pinned_from<T: DeviceCopy>(&self, values: &[T]) -> Result<Pinned<T>> {
        let write = |on, view: &mut _| transfer::write(on, view, values);
        Buffer::new(self.destination(), MemoryKind::Pinned, values.len(), None, write).map(Pinned)
    }
}

impl<T: DeviceCopy> Pinned<T> {
    /// Waits for the work that writes it, and gives its elements.
    ///
    /// It fails if a panic has spoiled them. It also fails while a graph has this memory, since a replay could
    /// change it under the slice: use [`View::copy_to`] then.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.0.as_slice()
    }

    /// Waits for all work that uses it, and gives its elements. It fails as [`Pinned::as_slice`] does.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.0.as_mut_slice()
    }
}

impl<T> Deref for Pinned<T> {
    type Target = View<T>;

    fn deref(&self) -> &View<T> {
        &self.0
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut View<T> {
        &mut self.0
    }
}

impl<T> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pinned {:?}", self.0)
    }
}
