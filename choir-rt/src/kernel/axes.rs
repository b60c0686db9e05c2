//! Code for each axis of a tensor, and its failed checks.

use core::panic::Location;

/// Runs the body for each axis. Up to eight it is written out: the compiler plans by a kernel's loops before it unrolls
/// any, and sizes stay in registers only if their indices are constant.
macro_rules! for_each_axis {
    ($axis:ident in $rank:expr => $body:block) => {
        for_each_axis!($axis, $rank, $body, 0 1 2 3 4 5 6 7);
        if const { $rank > 8 } {
            #[allow(clippy::needless_range_loop, reason = "the body is also written for one axis at a time")]
            for $axis in 8..$rank $body
        }
    };
    ($axis:ident, $rank:expr, $body:block, $($number:literal)*) => {$(
        if const { $rank > $number } {
            let $axis: usize = $number;
            $body
        }
    )*};
}
pub(super) use for_each_axis;

/// The sizes of some axes, and how many elements apart the neighbours along each are.
///
/// The sum of each size times its stride does not overflow, even if there is no element.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Axes<const N: usize> {
    pub sizes: [usize; N],
    pub strides: [usize; N],
}

impl<const N: usize> Axes<N> {
    /// Whether two have the same sizes. Comparing the arrays would call `bcmp`, which tells the provers nothing.
    pub fn has_shape_of(&self, other: &Self) -> bool {
        let mut is_same = true;
        for_each_axis!(axis in N => { is_same &= self.sizes[axis] == other.sizes[axis] });
        is_same
    }

    /// How many elements from the first the one at `index` lies, or would lie.
    ///
    /// # Safety
    /// No index is greater than its axis's size.
    #[inline]
    pub unsafe fn offset(&self, index: [usize; N]) -> usize {
        let mut offset = 0usize;
        // SAFETY: the type's promise. If the sum could wrap, LLVM would test every element's address for null.
        for_each_axis!(axis in N => { offset = unsafe { offset.unchecked_add(index[axis].unchecked_mul(self.strides[axis])) } });
        offset
    }

    /// The product of the sizes of all but the last `skipped` axes.
    pub fn product_but_last(&self, skipped: usize) -> usize {
        let mut product = 1usize;
        for_each_axis!(axis in N => {
            if axis + skipped < N {
                product = product.wrapping_mul(self.sizes[axis]);
            }
        });
        product
    }

    /// The size of the axis that has `later` axes after it, or 1 if there is none.
    pub fn size_from_end(&self, later: usize) -> usize {
        if later < N { self.sizes[N - 1 - later] } else { 1 }
    }
}

// The compiler knows these for failed bounds checks, and has their messages.
#[cfg(choir_device)]
unsafe extern "C" {
    safe fn __choir_axis_index_fail(index: usize, axis: usize, size: usize, location: *const u8) -> !;
    safe fn __choir_axis_range_fail(start: usize, end: usize, axis: usize, size: usize, location: *const u8) -> !;
}

#[cfg(not(choir_device))]
#[track_caller]
fn __choir_axis_index_fail(index: usize, axis: usize, size: usize, _: *const u8) -> ! {
    panic!("index {index} is out of bounds for axis {axis} of size {size}")
}

#[cfg(not(choir_device))]
#[track_caller]
fn __choir_axis_range_fail(start: usize, end: usize, axis: usize, size: usize, _: *const u8) -> ! {
    panic!("range {start}..{end} is out of bounds for axis {axis} of size {size}")
}

#[inline(always)]
#[track_caller]
pub(super) fn check_index(index: usize, axis: usize, size: usize) {
    if index >= size {
        __choir_axis_index_fail(index, axis, size, core::ptr::from_ref(Location::caller()).cast());
    }
}

#[inline(always)]
#[track_caller]
pub(super) fn check_range(start: usize, end: usize, axis: usize, size: usize) {
    if start > end || end > size {
        __choir_axis_range_fail(start, end, axis, size, core::ptr::from_ref(Location::caller()).cast());
    }
}
