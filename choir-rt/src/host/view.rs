//! Borrowed ranges of a buffer.

use super::allocation::{Allocation, OFFSET_BITS};
use super::backend::Region;
use super::{Device, Error, Result};
use crate::kernel::DeviceCopy;
use bytemuck::Pod;
use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

/// Elements in a device's memory. It is to a [`Buffer`](crate::Buffer) what `[T]` is to a `Vec<T>`.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut numbers = dev.upload(&[1, 2, 3, 4])?;
/// let (left, right) = numbers.split_at_mut(2)?;
/// left.copy_from_view(right)?;
/// assert_eq!(numbers.slice(1..)?.to_vec()?, [4, 3, 4]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
// A view has no bytes, so a reference to one may hold any address but null. That word is its allocation's key and a
// byte offset, and the length of the `[()]` is the number of elements.
#[repr(C)]
pub struct View<T> {
    element: PhantomData<T>,
    elements: [()],
}

impl<T> View<T> {
    /// It may be borrowed while the allocation lives, if it has `len` valid `T`s at the offset.
    #[inline]
    pub(super) fn at(key: usize, offset: usize, len: usize) -> *mut Self {
        let word = std::ptr::without_provenance_mut::<()>(key << OFFSET_BITS | offset);
        std::ptr::slice_from_raw_parts_mut(word, len) as *mut Self
    }

    #[inline]
    fn word(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline]
    pub(super) fn offset(&self) -> usize {
        self.word() & ((1 << OFFSET_BITS) - 1)
    }

    #[inline]
    pub(super) fn allocation(&self) -> &Allocation {
        // SAFETY: every view is borrowed from an owner of its allocation.
        unsafe { Allocation::find(self.word() >> OFFSET_BITS) }
    }

    #[inline]
    pub(super) fn bytes(&self) -> usize {
        self.len() * size_of::<T>()
    }

    /// `None` if it has no bytes.
    pub(super) fn region(&self) -> Option<Region> {
        self.allocation().region(self.offset(), self.bytes())
    }

    /// `len` elements of type `U`, from this view's element `start` on.
    fn part<U>(&self, start: usize, len: usize) -> *mut View<U> {
        View::at(self.word() >> OFFSET_BITS, self.offset() + start * size_of::<T>(), len)
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// Whether it has no elements.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that it was allocated from.
    pub fn device(&self) -> &Device {
        &self.allocation().device
    }

    /// The device's address of the first element: a `CUdeviceptr`, a `hipDeviceptr_t`, or a pointer on the CPU.
    ///
    /// choir does not see work that uses the address. [`View::lend`] and [`View::lend_mut`] order such work.
    ///
    /// On the CPU this waits for the work on the buffer. Until the buffer is dropped, all later work on it, and every
    /// launch, is then complete when its call returns.
    #[inline]
    pub fn as_raw(&self) -> u64 {
        self.allocation().expose();
        self.addr()
    }

    /// The same address as a bare number, to test its alignment. It never waits, and is not for reaching the elements.
    #[inline]
    pub fn addr(&self) -> u64 {
        self.allocation().memory.start.address + self.offset() as u64
    }

    fn sliced(&self, range: impl RangeBounds<usize>) -> Result<*mut Self> {
        let (start, end) = (range.start_bound().cloned(), range.end_bound().cloned());
        let start = match start {
            Bound::Included(start) => start as u128,
            Bound::Excluded(start) => start as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match end {
            Bound::Included(end) => end as u128 + 1,
            Bound::Excluded(end) => end as u128,
            Bound::Unbounded => self.len() as u128,
        };
        if start > end || end > self.len() as u128 {
            return Err(Error::invalid(format_args!("{start}..{end} is out of range for {} elements", self.len())));
        }
        Ok(self.part(start as usize, (end - start) as usize))
    }

    /// The elements in `range`. It fails if the range is out of bounds.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<&Self> {
        // SAFETY: the part lies within this view, and takes over its borrow.
        self.sliced(range).map(|part| unsafe { &*part })
    }

    /// The elements in `range`, for writing. It fails if the range is out of bounds.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<&mut Self> {
        // SAFETY: the part lies within this view, and takes over its borrow.
        self.sliced(range).map(|part| unsafe { &mut *part })
    }

    /// The elements before `middle`, and the rest. It fails if `middle` is past the end.
    pub fn split_at(&self, middle: usize) -> Result<(&Self, &Self)> {
        Ok((self.slice(..middle)?, self.slice(middle..)?))
    }

    /// The elements before `middle`, and the rest, for writing. It fails if `middle` is past the end.
    pub fn split_at_mut(&mut self, middle: usize) -> Result<(&mut Self, &mut Self)> {
        let (left, right) = (self.sliced(..middle)?, self.sliced(middle..)?);
        // SAFETY: the parts lie within this view, do not overlap, and take over its borrow.
        Ok(unsafe { (&mut *left, &mut *right) })
    }

    fn chunked<const N: usize>(&self) -> Result<*mut View<[T; N]>> {
        if N == 0 || !self.len().is_multiple_of(N) {
            return Err(Error::invalid(format_args!("{} elements do not divide into chunks of {N}", self.len())));
        }
        Ok(self.part(0, self.len() / N))
    }

    /// The elements in arrays of `N`. It fails unless `N` divides the length.
    pub fn as_chunks<const N: usize>(&self) -> Result<&View<[T; N]>> {
        // SAFETY: an array has its elements' layout and alignment.
        self.chunked().map(|chunks| unsafe { &*chunks })
    }

    /// The elements in arrays of `N`, as an `Out<[T; N]>` takes them. It fails unless `N` divides the length.
    pub fn as_chunks_mut<const N: usize>(&mut self) -> Result<&mut View<[T; N]>> {
        // SAFETY: an array has its elements' layout and alignment.
        self.chunked().map(|chunks| unsafe { &mut *chunks })
    }

    fn check_shape(&self, rows: usize, columns: usize) -> Result<()> {
        if rows.checked_mul(columns) == Some(self.len()) {
            return Ok(());
        }
        Err(Error::invalid(format_args!("{} elements do not make {rows} rows of {columns}", self.len())))
    }

    /// The elements as a row-major matrix. It fails unless they number `rows * columns`.
    pub fn shaped(&self, rows: usize, columns: usize) -> Result<Shaped<'_, T>> {
        self.check_shape(rows, columns).map(|()| Shaped { view: self, rows, columns })
    }

    /// The elements as a row-major matrix, as a 2-D `Out` takes them. It fails unless they number `rows * columns`.
    pub fn shaped_mut(&mut self, rows: usize, columns: usize) -> Result<ShapedMut<'_, T>> {
        self.check_shape(rows, columns).map(|()| ShapedMut { view: self, rows, columns })
    }
}

impl<T: Pod> View<T> {
    fn recast<U>(&self) -> Result<*mut View<U>> {
        let (bytes, size, align) = (self.bytes(), size_of::<U>(), align_of::<U>());
        let reason = if size == 0 || !bytes.is_multiple_of(size) {
            format!("its {bytes} bytes do not divide into elements of {size}")
        } else if !self.addr().is_multiple_of(align as u64) {
            format!("it starts at byte {} of its buffer, which is not aligned to {align}", self.offset())
        } else {
            return Ok(self.part(0, bytes / size));
        };
        Err(Error::invalid(format_args!(
            "cannot cast a view of {} to {}: {reason}",
            type_name::<T>(),
            type_name::<U>()
        )))
    }

    /// The same bytes as elements of type `U`. It fails if their number or their alignment does not suit `U`.
    pub fn cast<U: Pod + DeviceCopy>(&self) -> Result<&View<U>> {
        // SAFETY: both types are plain bytes, and the size and the alignment are checked.
        self.recast().map(|cast| unsafe { &*cast })
    }

    /// [`View::cast`] for writing.
    pub fn cast_mut<U: Pod + DeviceCopy>(&mut self) -> Result<&mut View<U>> {
        // SAFETY: both types are plain bytes, and the size and the alignment are checked.
        self.recast().map(|cast| unsafe { &mut *cast })
    }
}

impl<T, const N: usize> View<[T; N]> {
    fn flattened(&self) -> Result<*mut View<T>> {
        let len = self.len().checked_mul(N).ok_or_else(|| Error::invalid("the number of elements overflows"))?;
        Ok(self.part(0, len))
    }

    /// The arrays' elements in one view. It fails only if `T` has no size and their number overflows.
    pub fn as_flattened(&self) -> Result<&View<T>> {
        // SAFETY: an array has its elements' layout and alignment.
        self.flattened().map(|flat| unsafe { &*flat })
    }

    /// [`View::as_flattened`] for writing.
    pub fn as_flattened_mut(&mut self) -> Result<&mut View<T>> {
        // SAFETY: an array has its elements' layout and alignment.
        self.flattened().map(|flat| unsafe { &mut *flat })
    }
}

impl<T> fmt::Debug for View<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}] on {}", type_name::<T>(), self.len(), self.device().name())
    }
}

/// A view as a row-major matrix, from [`View::shaped`].
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let values = dev.zeros::<f32>(6)?;
/// assert_eq!(values.shaped(2, 3)?.columns(), 3);
/// # Ok::<(), choir_rt::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Shaped<'a, T> {
    view: &'a View<T>,
    rows: usize,
    columns: usize,
}

impl<'a, T> Shaped<'a, T> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of elements in a row.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The elements, row after row.
    pub fn view(&self) -> &'a View<T> {
        self.view
    }
}

/// A view as a row-major matrix for writing, from [`View::shaped_mut`].
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut values = dev.zeros::<f32>(6)?;
/// let mut matrix = values.shaped_mut(2, 3)?;
/// matrix.reborrow().into_view().fill(1.0)?;
/// assert_eq!(matrix.rows(), 2);
/// # Ok::<(), choir_rt::Error>(())
/// ```
#[derive(Debug)]
pub struct ShapedMut<'a, T> {
    view: &'a mut View<T>,
    rows: usize,
    columns: usize,
}

impl<'a, T> ShapedMut<'a, T> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of elements in a row.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The same matrix for a shorter time, so that this one can be used again after a launch.
    pub fn reborrow(&mut self) -> ShapedMut<'_, T> {
        ShapedMut { view: self.view, rows: self.rows, columns: self.columns }
    }

    /// The elements, row after row.
    pub fn into_view(self) -> &'a mut View<T> {
        self.view
    }
}
