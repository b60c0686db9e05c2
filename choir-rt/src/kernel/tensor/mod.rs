//! Read-only arrays that carry their shape and their strides.

mod iter;
mod parts;

pub use iter::TensorIter;

use super::axes::{Axes, check_index, for_each_axis};
use choir_abi::{MAX_RANK, MAX_REACH};
use core::marker::PhantomData;
use core::ops::Index;

/// A read-only array of `N` axes, with any strides. The launch argument is a [`MemRef`](crate::MemRef), as from
/// `view.memref([2, 3, 4])?`.
///
/// `x[[i, j, k]]` checks each index against the size of its own axis. Rows, ranges and transposes are views of the same
/// elements, and copy nothing.
///
/// ```
/// # use choir_rt::{Tensor, layout::Dims, prelude::*};
/// fn multiply(a: Tensor<f32, 2>, b: Tensor<f32, 2>, c: Out<f32, Dims<2>>) {
///     for ([i, j], c) in c {
///         *c = a.row(i).iter().zip(b.column(j)).map(|(a, b)| a * b).sum();
///     }
/// }
///
/// let matrix = Tensor::new(&[1, 2, 3, 4, 5, 6], [2, 3]);
/// assert_eq!(matrix.transpose()[[2, 1]], 6);
/// assert_eq!(matrix.get([0, 3]), None);
/// ```
pub struct Tensor<'a, T, const N: usize> {
    start: *const T,
    /// Where the element whose indices are all zero lies. It is kept apart, since an empty tensor's may be out of bounds.
    first: usize,
    axes: Axes<N>,
    borrow: PhantomData<&'a [T]>,
}

impl<T, const N: usize> Clone for Tensor<'_, T, N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const N: usize> Copy for Tensor<'_, T, N> {}

impl<'a, T, const N: usize> Tensor<'a, T, N> {
    /// # Safety
    /// Each index within the sizes gives an element that can be borrowed for `'a`.
    pub(super) unsafe fn from_raw_parts(start: *const T, axes: Axes<N>) -> Self {
        Self { start, first: 0, axes, borrow: PhantomData }
    }

    /// A slice as a row-major array. It panics unless the elements number the product of `shape`.
    #[track_caller]
    pub fn new(elements: &'a [T], shape: [usize; N]) -> Self {
        const { assert!(N <= MAX_RANK, "a tensor has at most 32 axes") };
        let mut strides = [0; N];
        let mut product = 1usize;
        let mut has_overflowed = false;
        let mut is_empty = false;
        for_each_axis!(later in N => {
            let size = shape[N - 1 - later];
            strides[N - 1 - later] = product;
            has_overflowed |= product.checked_mul(size).is_none();
            is_empty |= size == 0;
            product = product.wrapping_mul(size);
        });
        let len = elements.len();
        assert!(product == len && (is_empty || !has_overflowed), "{len} elements do not make the shape {shape:?}");
        assert!(size_of::<T>() > 0 || len as u64 <= MAX_REACH, "a tensor cannot have {len} elements");
        if is_empty && N > 1 {
            for_each_axis!(axis in N => { strides[axis] = usize::from(axis == N - 1) });
        }
        // SAFETY: the indices reach exactly the slice's elements.
        unsafe { Self::from_raw_parts(elements.as_ptr(), Axes { sizes: shape, strides }) }
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(self) -> [usize; N] {
        self.axes.sizes
    }

    /// How many elements apart the neighbours along each axis are.
    pub fn strides(self) -> [usize; N] {
        self.axes.strides
    }

    /// The number of elements: the product of the sizes.
    pub fn len(self) -> usize {
        self.axes.product_but_last(0)
    }

    /// Whether an axis has size zero.
    pub fn is_empty(self) -> bool {
        !self.contains([0; N])
    }

    fn contains(self, index: [usize; N]) -> bool {
        for_each_axis!(axis in N => {
            if index[axis] >= self.axes.sizes[axis] {
                return false;
            }
        });
        true
    }

    /// An element, or `None` if an index is out of bounds.
    pub fn get(self, index: [usize; N]) -> Option<&'a T> {
        // SAFETY: the index was checked.
        if self.contains(index) { Some(unsafe { self.get_unchecked(index) }) } else { None }
    }

    /// An element, with no bounds check.
    ///
    /// # Safety
    /// Each index is less than the size of its axis.
    #[inline]
    pub unsafe fn get_unchecked(self, index: [usize; N]) -> &'a T {
        // SAFETY: the caller checked the index.
        unsafe { &*self.start.add(self.first).add(self.axes.offset(index)) }
    }
}

impl<T, const N: usize> Index<[usize; N]> for Tensor<'_, T, N> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        for_each_axis!(axis in N => { check_index(index[axis], axis, self.axes.sizes[axis]) });
        // SAFETY: the index was checked.
        unsafe { self.get_unchecked(index) }
    }
}

impl<T> Index<usize> for Tensor<'_, T, 1> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: usize) -> &T {
        &self[[index]]
    }
}

impl<'a, T> Tensor<'a, T, 1> {
    /// The elements, if they lie side by side.
    pub fn as_slice(self) -> Option<&'a [T]> {
        match (self.axes.sizes, self.axes.strides) {
            ([0], _) => Some(&[]),
            ([len @ 1], _) | ([len], [1]) => {
                // SAFETY: these are the elements that the indices reach.
                Some(unsafe { core::slice::from_raw_parts(self.start.add(self.first), len) })
            }
            _ => None,
        }
    }
}

impl<'a, T> From<&'a [T]> for Tensor<'a, T, 1> {
    fn from(elements: &'a [T]) -> Self {
        Self::new(elements, [elements.len()])
    }
}
