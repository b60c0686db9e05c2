//! Views of a tensor's elements: parts of it, and its axes in another order.

use super::Tensor;
use crate::kernel::axes::{Axes, check_index, check_range, for_each_axis};
use core::ops::{Bound, Range, RangeBounds};

impl<'a, T, const N: usize> Tensor<'a, T, N> {
    /// # Safety
    /// Each index within `axes` gives one of this tensor's elements, counted from `offset`.
    unsafe fn part<const M: usize>(self, offset: usize, axes: Axes<M>) -> Tensor<'a, T, M> {
        // SAFETY: what a part adds here it takes from its sizes, so the sum stays within what `Axes` promises.
        let first = unsafe { self.first.unchecked_add(offset) };
        Tensor { start: self.start, first, axes, borrow: self.borrow }
    }

    #[track_caller]
    fn check_axis(axis: usize) {
        let rank = N;
        assert!(axis < N, "a tensor of {rank} axes has no axis {axis}");
    }

    /// The part that lies in a range of each axis. It panics if one is out of bounds.
    #[track_caller]
    pub fn slice(self, ranges: [Range<usize>; N]) -> Self {
        let mut axes = self.axes;
        let mut first = [0; N];
        for_each_axis!(axis in N => {
            let Range { start, end } = ranges[axis];
            check_range(start, end, axis, axes.sizes[axis]);
            axes.sizes[axis] = end - start;
            first[axis] = start;
        });
        // SAFETY: the ranges were checked.
        unsafe { self.part(self.axes.offset(first), axes) }
    }

    /// The part that lies in a range of one axis, such as `2..`. It panics if that is out of bounds.
    #[track_caller]
    pub fn slice_axis(self, axis: usize, range: impl RangeBounds<usize>) -> Self {
        Self::check_axis(axis);
        let mut axes = self.axes;
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => axes.sizes[axis],
        };
        check_range(start, end, axis, axes.sizes[axis]);
        axes.sizes[axis] = end - start;
        // SAFETY: the range was checked.
        unsafe { self.part(start.unchecked_mul(axes.strides[axis]), axes) }
    }

    /// The elements along one axis, whose other indices are those of `through`. It panics if one is out of bounds.
    #[track_caller]
    pub fn along(self, axis: usize, mut through: [usize; N]) -> Tensor<'a, T, 1> {
        Self::check_axis(axis);
        for_each_axis!(other in N => {
            if other == axis {
                through[other] = 0;
            } else {
                check_index(through[other], other, self.axes.sizes[other]);
            }
        });
        let line = Axes { sizes: [self.axes.sizes[axis]], strides: [self.axes.strides[axis]] };
        // SAFETY: the other indices were checked.
        unsafe { self.part(self.axes.offset(through), line) }
    }

    /// The same elements with the axes in reverse order.
    pub fn transpose(self) -> Self {
        let mut axes = self.axes;
        for_each_axis!(axis in N => {
            axes.sizes[axis] = self.axes.sizes[N - 1 - axis];
            axes.strides[axis] = self.axes.strides[N - 1 - axis];
        });
        Self { axes, ..self }
    }

    /// The same elements with two axes exchanged.
    #[track_caller]
    pub fn swap_axes(self, first: usize, second: usize) -> Self {
        Self::check_axis(first);
        Self::check_axis(second);
        let mut axes = self.axes;
        axes.sizes[first] = self.axes.sizes[second];
        axes.sizes[second] = self.axes.sizes[first];
        axes.strides[first] = self.axes.strides[second];
        axes.strides[second] = self.axes.strides[first];
        Self { axes, ..self }
    }

    /// The same elements, with axis `order[k]` as axis `k`. It panics unless `order` names each axis once.
    #[track_caller]
    pub fn permute(self, order: [usize; N]) -> Self {
        let mut axes = self.axes;
        let mut is_taken = [false; N];
        for_each_axis!(axis in N => {
            let from = order[axis];
            assert!(from < N && !is_taken[from], "the order {order:?} does not name each axis once");
            is_taken[from] = true;
            axes.sizes[axis] = self.axes.sizes[from];
            axes.strides[axis] = self.axes.strides[from];
        });
        Self { axes, ..self }
    }

    /// `M` is one less than `N`.
    #[track_caller]
    fn without_axis<const M: usize>(self, axis: usize, index: usize) -> Tensor<'a, T, M> {
        Self::check_axis(axis);
        check_index(index, axis, self.axes.sizes[axis]);
        let mut axes = Axes { sizes: [0; M], strides: [0; M] };
        for_each_axis!(kept in M => {
            let from = kept + usize::from(kept >= axis);
            axes.sizes[kept] = self.axes.sizes[from];
            axes.strides[kept] = self.axes.strides[from];
        });
        // SAFETY: the index was checked.
        unsafe { self.part(index.unchecked_mul(self.axes.strides[axis]), axes) }
    }
}

/// Stable Rust cannot write `N - 1` in a type.
macro_rules! lower_ranks {
    ($($rank:literal => $lower:literal),*) => {$(
        impl<'a, T> Tensor<'a, T, $rank> {
            /// The tensor at an index of the first axis. It panics if that is out of bounds.
            #[track_caller]
            pub fn row(self, index: usize) -> Tensor<'a, T, $lower> {
                self.without_axis(0, index)
            }

            /// The tensor at an index of any axis. It panics if that is out of bounds.
            #[track_caller]
            pub fn index_axis(self, axis: usize, index: usize) -> Tensor<'a, T, $lower> {
                self.without_axis(axis, index)
            }
        }
    )*};
}
lower_ranks!(1 => 0, 2 => 1, 3 => 2, 4 => 3, 5 => 4, 6 => 5, 7 => 6, 8 => 7);

impl<'a, T> Tensor<'a, T, 2> {
    /// The elements at an index of the second axis. It panics if that is out of bounds.
    #[track_caller]
    pub fn column(self, index: usize) -> Tensor<'a, T, 1> {
        self.without_axis(1, index)
    }
}
