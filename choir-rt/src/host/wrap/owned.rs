//! Host memory whose owner choir keeps: a vector, an `Arc<[T]>`, a mapped file.

use super::wrap;
use crate::host::allocation::Terms;
use crate::host::{Buffer, Device, Error, MemRef, MemRefMut, Result, View};
use crate::kernel::DeviceCopy;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::Arc;

/// Host memory that kernels read where it lies, from [`Device::wrap`]. It derefs to a [`View`].
///
/// Dropping it waits for the work that uses it, unless a graph still has it.
pub struct Wrapped<T, O> {
    buffer: Buffer<T>,
    owner: Arc<Kept<O>>,
}

/// As [`Wrapped`], for memory that kernels may write too. It comes from [`Device::wrap_mut`].
pub struct WrappedMut<T, O>(Wrapped<T, O>);

/// An owner on the heap, borrowed once and then left alone. Moving a `Box` would end that borrow.
struct Kept<O>(NonNull<O>);

// SAFETY: it owns an `O`.
unsafe impl<O: Send> Send for Kept<O> {}
// SAFETY: a shared reference gives no way to the `O`.
unsafe impl<O: Send> Sync for Kept<O> {}

impl<O> Kept<O> {
    fn new(owner: O) -> Arc<Self> {
        Arc::new(Self(NonNull::from(Box::leak(Box::new(owner)))))
    }

    fn into_inner(self) -> O {
        // SAFETY: the pointer is a box's, and the destructor does not run.
        *unsafe { Box::from_raw(std::mem::ManuallyDrop::new(self).0.as_ptr()) }
    }
}

impl<O> Drop for Kept<O> {
    fn drop(&mut self) {
        // SAFETY: the pointer is a box's.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

impl Device {
    /// Takes anything that owns a slice, such as a `Vec<T>`, an `Arc<[T]>` or a mapped file, and lets kernels read that
    /// with no copy. [`Device::scope`] does the same for a borrowed slice.
    ///
    /// ```
    /// # let dev = choir_rt::Device::open("cpu")?;
    /// let weights: std::sync::Arc<[f32]> = [1.0, 2.0].into();
    /// let mut sums = dev.wrap_mut(vec![0.0; 2])?;
    /// sums.copy_from_view(&*dev.wrap(weights)?)?;
    /// assert_eq!(sums.into_inner()?, [1.0, 2.0]);
    /// # Ok::<(), choir_rt::Error>(())
    /// ```
    pub fn wrap<T: DeviceCopy, O: AsRef<[T]> + Send + 'static>(&self, owner: O) -> Result<Wrapped<T, O>> {
        let owner = Kept::new(owner);
        // SAFETY: the owner stays borrowed until the allocation lets go of it, and a `Wrapped` is never written.
        let buffer = unsafe {
            let values: &[T] = owner.0.as_ref().as_ref();
            wrap(self, values.as_ptr(), values.len(), Terms::READ_ONLY, Box::new(Arc::clone(&owner)))?
        };
        Ok(Wrapped { buffer, owner })
    }

    /// As [`Device::wrap`], for writing too.
    pub fn wrap_mut<T: DeviceCopy, O: AsMut<[T]> + Send + 'static>(&self, owner: O) -> Result<WrappedMut<T, O>> {
        let owner = Kept::new(owner);
        // SAFETY: the owner stays borrowed, by this alone, until the allocation lets go of it.
        let buffer = unsafe {
            let values: &mut [T] = (*owner.0.as_ptr()).as_mut();
            wrap(self, values.as_mut_ptr(), values.len(), Terms::default(), Box::new(Arc::clone(&owner)))?
        };
        Ok(WrappedMut(Wrapped { buffer, owner }))
    }
}

impl<T: DeviceCopy, O> Wrapped<T, O> {
    /// Waits for the work that uses the memory, and gives its owner back. It fails while a graph has the memory.
    pub fn into_inner(self) -> Result<O> {
        let engine = self.allocation().engine;
        self.wait_and_check(true).map_err(|error| self.failed("unwrap", error))?;
        drop(self.buffer);
        let refuse = || Error::invalid("a graph has it; drop that first").during("unwrap host memory", engine);
        Arc::into_inner(self.owner).map(Kept::into_inner).ok_or_else(refuse)
    }
}

impl<T: DeviceCopy, O> WrappedMut<T, O> {
    /// As [`Wrapped::into_inner`]. It also fails if a panic has spoiled the elements.
    pub fn into_inner(self) -> Result<O> {
        self.0.into_inner()
    }
}

impl<T, O> Deref for Wrapped<T, O> {
    type Target = View<T>;

    fn deref(&self) -> &View<T> {
        &self.buffer
    }
}

impl<T, O> Deref for WrappedMut<T, O> {
    type Target = View<T>;

    fn deref(&self) -> &View<T> {
        &self.0
    }
}

impl<T, O> DerefMut for WrappedMut<T, O> {
    fn deref_mut(&mut self) -> &mut View<T> {
        &mut self.0.buffer
    }
}

macro_rules! from_flat {
    ($($memref:ident from $source:ty => $view:ty),*) => {$(
        impl<'a, T, O, const RANK: usize> From<$source> for $memref<'a, T, RANK>
        where
            Self: From<$view>,
        {
            fn from(wrapped: $source) -> Self {
                let view: $view = wrapped;
                Self::from(view)
            }
        }
    )*};
}

from_flat!(
    MemRef from &'a Wrapped<T, O> => &'a View<T>,
    MemRef from &'a WrappedMut<T, O> => &'a View<T>,
    MemRefMut from &'a mut WrappedMut<T, O> => &'a mut View<T>
);

impl<T, O> fmt::Debug for Wrapped<T, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "wrapped {:?}", self.buffer)
    }
}

impl<T, O> fmt::Debug for WrappedMut<T, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
