//! Views of a shaped view's elements: parts of it, and its axes in another order. A kernel's `Tensor` has the same.

use super::{MemRef, MemRefMut, Strided};
use crate::host::{Error, Result};
use std::ops::{Bound, Range, RangeBounds};

/// A shape, and how many elements into the view it starts.
struct Part<const RANK: usize> {
    offset: u64,
    shape: Strided<RANK>,
}

impl<const RANK: usize> Part<RANK> {
    /// An empty part may start past the view's end.
    fn start(&self) -> usize {
        if self.shape.sizes.contains(&0) { 0 } else { self.offset as usize }
    }
}

impl<const RANK: usize> Strided<RANK> {
    fn size(&self, axis: usize) -> Result<u64> {
        let size = self.sizes.get(axis).copied();
        size.ok_or_else(|| Error::invalid(format_args!("the shape {:?} has no axis {axis}", self.sizes)))
    }

    fn reordered(&self, order: [usize; RANK]) -> Self {
        Self { sizes: order.map(|axis| self.sizes[axis]), strides: order.map(|axis| self.strides[axis]) }
    }

    fn permute(&self, order: [usize; RANK]) -> Result<Self> {
        if (0..RANK).all(|axis| order.contains(&axis)) {
            return Ok(self.reordered(order));
        }
        Err(Error::invalid(format_args!(
            "the order {order:?} does not name each axis of the shape {:?} once",
            self.sizes
        )))
    }

    fn swap_axes(&self, first: usize, second: usize) -> Result<Self> {
        self.size(first).and(self.size(second))?;
        let mut order = std::array::from_fn(|axis| axis);
        order.swap(first, second);
        Ok(self.reordered(order))
    }

    fn slice_axis(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<Part<RANK>> {
        let size = u128::from(self.size(axis)?);
        let start = match range.start_bound() {
            Bound::Included(&start) => start as u128,
            Bound::Excluded(&before) => before as u128 + 1,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last as u128 + 1,
            Bound::Excluded(&end) => end as u128,
            Bound::Unbounded => size,
        };
        if start > end || end > size {
            let sizes = self.sizes;
            return Err(Error::invalid(format_args!(
                "range {start}..{end} is out of bounds for axis {axis} of the shape {sizes:?}"
            )));
        }
        let mut shape = *self;
        shape.sizes[axis] = (end - start) as u64;
        Ok(Part { offset: (start as u64).saturating_mul(self.strides[axis]), shape })
    }

    fn slice(&self, ranges: [Range<usize>; RANK]) -> Result<Part<RANK>> {
        let mut whole = Part { offset: 0, shape: *self };
        for (axis, range) in ranges.into_iter().enumerate() {
            let Part { offset, shape } = self.slice_axis(axis, range)?;
            whole.offset = whole.offset.saturating_add(offset);
            whole.shape.sizes[axis] = shape.sizes[axis];
        }
        Ok(whole)
    }

    /// `LOWER` is one less than `RANK`.
    fn index_axis<const LOWER: usize>(&self, axis: usize, index: usize) -> Result<Part<LOWER>> {
        if index as u64 >= self.size(axis)? {
            let sizes = self.sizes;
            return Err(Error::invalid(format_args!(
                "index {index} is out of bounds for axis {axis} of the shape {sizes:?}"
            )));
        }
        let kept: [usize; LOWER] = std::array::from_fn(|kept| kept + usize::from(kept >= axis));
        let shape = Strided { sizes: kept.map(|it| self.sizes[it]), strides: kept.map(|it| self.strides[it]) };
        Ok(Part { offset: (index as u64).saturating_mul(self.strides[axis]), shape })
    }
}

impl<'a, T, const RANK: usize> MemRef<'a, T, RANK> {
    /// The elements repeated to fill `sizes`, by NumPy's rule: the last axes must match or have size 1, and any axes
    /// before them are new. Nothing is copied.
    pub fn broadcast<const WIDER: usize>(self, sizes: [usize; WIDER]) -> Result<MemRef<'a, T, WIDER>> {
        let own = self.shape.sizes;
        let refuse = || Error::invalid(format_args!("the shape {own:?} cannot be broadcast to {sizes:?}"));
        let added = WIDER.checked_sub(RANK).ok_or_else(refuse)?;
        let mut shape = Strided { sizes: sizes.map(|size| size as u64), strides: [0; WIDER] };
        for (axis, size) in own.into_iter().enumerate() {
            if size == shape.sizes[added + axis] {
                shape.strides[added + axis] = self.shape.strides[axis];
            } else if size != 1 {
                return Err(refuse());
            }
        }
        Ok(MemRef { view: self.view, shape })
    }
}

impl<T, const RANK: usize> MemRefMut<'_, T, RANK> {
    /// The same view for a shorter time, so that this one can be used again after a launch.
    pub fn reborrow(&mut self) -> MemRefMut<'_, T, RANK> {
        self.into()
    }
}

macro_rules! parts {
    ($memref:ident, $slice:ident) => {
        impl<'a, T, const RANK: usize> $memref<'a, T, RANK> {
            /// The same elements with the axes in reverse order.
            #[must_use]
            pub fn transpose(self) -> Self {
                Self { shape: self.shape.reordered(std::array::from_fn(|axis| RANK - 1 - axis)), ..self }
            }

            /// The same elements with two axes exchanged. It fails if there is no such axis.
            pub fn swap_axes(self, first: usize, second: usize) -> Result<Self> {
                Ok(Self { shape: self.shape.swap_axes(first, second)?, ..self })
            }

            /// The same elements, with axis `order[k]` as axis `k`. It fails unless `order` names each axis once.
            pub fn permute(self, order: [usize; RANK]) -> Result<Self> {
                Ok(Self { shape: self.shape.permute(order)?, ..self })
            }

            /// The part that lies in a range of each axis. It fails if one is out of bounds.
            pub fn slice(self, ranges: [Range<usize>; RANK]) -> Result<Self> {
                let part = self.shape.slice(ranges)?;
                self.part(part)
            }

            /// The part that lies in a range of one axis, such as `2..`. It fails if that is out of bounds.
            pub fn slice_axis(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
                let part = self.shape.slice_axis(axis, range)?;
                self.part(part)
            }

            fn part<const OTHER: usize>(self, part: Part<OTHER>) -> Result<$memref<'a, T, OTHER>> {
                Ok($memref { view: self.view.$slice(part.start()..)?, shape: part.shape })
            }
        }

        impl<'a, T> $memref<'a, T, 2> {
            /// The elements at an index of the second axis. It fails if that is out of bounds.
            pub fn column(self, index: usize) -> Result<$memref<'a, T, 1>> {
                self.index_axis(1, index)
            }
        }

        parts!($memref: 1 => 0, 2 => 1, 3 => 2, 4 => 3, 5 => 4, 6 => 5, 7 => 6, 8 => 7);
    };
    ($memref:ident: $($rank:literal => $lower:literal),*) => {$(
        impl<'a, T> $memref<'a, T, $rank> {
            /// The part at an index of the first axis. It fails if that is out of bounds.
            pub fn row(self, index: usize) -> Result<$memref<'a, T, $lower>> {
                self.index_axis(0, index)
            }

            /// The part at an index of any axis. It fails if that is out of bounds.
            pub fn index_axis(self, axis: usize, index: usize) -> Result<$memref<'a, T, $lower>> {
                let part = self.shape.index_axis(axis, index)?;
                self.part(part)
            }
        }
    )*};
}
parts!(MemRef, slice);
parts!(MemRefMut, slice_mut);
