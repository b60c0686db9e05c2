//! Another crate's plain bytes, as a kernel's value or element.

use super::DeviceCopy;
use bytemuck::{Pod, TransparentWrapper, Zeroable};
use core::ops::{Deref, DerefMut};

/// Lets any [`bytemuck::Pod`] type cross to a device: as a value, in a buffer, or in shared memory.
///
/// It has `T`'s layout and derefs to it. Slices and vectors convert either way with no copy.
///
/// ```
/// use choir_rt::{Device, Plain};
/// use std::num::Wrapping;
///
/// let dev = Device::open("cpu")?;
/// let counters = [Wrapping(1u8), Wrapping(255)];
/// let on_device = dev.upload(Plain::wrap_slice(&counters))?;
/// assert_eq!(Plain::peel_vec(on_device.to_vec()?), counters);
/// # Ok::<(), choir_rt::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Plain<T>(pub T);

// SAFETY: a `Pod` type holds no reference or pointer.
unsafe impl<T: Pod + Send + Sync> DeviceCopy for Plain<T> {}
// SAFETY: it is a `T` and nothing else.
unsafe impl<T: Zeroable> Zeroable for Plain<T> {}
// SAFETY: as above.
unsafe impl<T: Pod> Pod for Plain<T> {}
// SAFETY: as above.
unsafe impl<T> TransparentWrapper<T> for Plain<T> {}

impl<T> Plain<T> {
    /// The same elements, wrapped.
    pub fn wrap_slice(values: &[T]) -> &[Self] {
        TransparentWrapper::wrap_slice(values)
    }

    /// [`Plain::wrap_slice`] for writing.
    pub fn wrap_slice_mut(values: &mut [T]) -> &mut [Self] {
        TransparentWrapper::wrap_slice_mut(values)
    }

    /// The same elements, unwrapped.
    pub fn peel_slice(values: &[Self]) -> &[T] {
        TransparentWrapper::peel_slice(values)
    }

    /// [`Plain::peel_slice`] for writing.
    pub fn peel_slice_mut(values: &mut [Self]) -> &mut [T] {
        TransparentWrapper::peel_slice_mut(values)
    }

    /// The same allocation, unwrapped.
    pub fn peel_vec(values: Vec<Self>) -> Vec<T> {
        let (start, len, capacity) = values.into_raw_parts();
        // SAFETY: both types have one layout and the same values.
        unsafe { Vec::from_raw_parts(start.cast(), len, capacity) }
    }
}

impl<T> From<T> for Plain<T> {
    fn from(value: T) -> Self {
        Self(value)
    }
}

impl<T> Deref for Plain<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Plain<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
