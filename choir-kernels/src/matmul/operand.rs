//! The matrices of a product as the host sees them, whatever their elements and their rank.

use super::plan::Layout;
use crate::float::{Float, Kind};
use choir_rt::{MemRef, MemRefMut, Shaped, ShapedMut, View};
use std::fmt;

/// One side of a [`Matmul`](super::Matmul). A [`Shaped`], or a [`MemRef`] of rank 2 or 3, converts to it.
#[derive(Clone, Copy, Debug)]
pub struct Factor<'a> {
    pub(super) halfwords: &'a View<u16>,
    pub(super) shape: Shape,
}

/// The result of a [`Matmul`](super::Matmul). A [`ShapedMut`], or a [`MemRefMut`] of rank 2 or 3, converts to it.
#[derive(Debug)]
pub struct Target<'a> {
    pub(super) halfwords: &'a mut View<u16>,
    pub(super) shape: Shape,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub size: usize,
    pub stride: usize,
}

impl Axis {
    pub const SINGLE: Self = Self { size: 1, stride: 0 };
}

/// A batch of matrices.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub kind: Kind,
    pub batches: Axis,
    pub rows: Axis,
    pub columns: Axis,
}

impl Shape {
    /// The last of the sizes is that of a row.
    pub fn new<const RANK: usize>(kind: Kind, sizes: [usize; RANK], strides: [usize; RANK]) -> Self {
        let from_end = |count| RANK.checked_sub(count).map(|at| Axis { size: sizes[at], stride: strides[at] });
        let [batches, rows, columns] = [3, 2, 1].map(|count| from_end(count).unwrap_or(Axis::SINGLE));
        Self { kind, batches, rows, columns }.settled()
    }

    /// Gives the strides that are never used the values that suit every kernel.
    pub fn settled(self) -> Self {
        let settle = |axis: Axis, stride| if axis.size > 1 { axis } else { Axis { stride, ..axis } };
        // The condition of a kernel's fast entry may take a row's stride to be positive.
        let rows = settle(self.rows, 8);
        Self { batches: settle(self.batches, 0), rows, columns: settle(self.columns, 1), ..self }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, ..self }.settled()
    }

    pub fn axes(self) -> [Axis; 3] {
        [self.batches, self.rows, self.columns]
    }

    /// The elements from the first to the last.
    pub fn reach(self) -> usize {
        if self.axes().iter().any(|axis| axis.size == 0) {
            return 0;
        }
        1 + self.axes().iter().map(|axis| (axis.size - 1) * axis.stride).sum::<usize>()
    }

    /// Whether each axis steps over all that the finer ones reach, so that no two elements share a place.
    pub fn is_nested(self) -> bool {
        let mut axes = self.axes();
        axes.sort_unstable_by_key(|axis| axis.stride);
        let widen = |reach, axis: &Axis| (axis.stride >= reach).then(|| reach + (axis.size - 1) * axis.stride);
        axes.iter().filter(|axis| axis.size > 1).try_fold(1, widen).is_some()
    }

    /// Whether the elements of each row lie together.
    pub fn is_row_major(self) -> bool {
        self.columns.stride == 1
    }

    /// Whether its rows, or else its columns, are whole and aligned runs of `run` elements, if it starts at `address`.
    pub fn is_in_runs(self, run: usize, address: u64) -> bool {
        let (along, across) = if self.is_row_major() { (self.columns, self.rows) } else { (self.rows, self.columns) };
        let counts = [along.size, across.stride, self.batches.stride, address as usize / self.kind.bytes()];
        along.stride == 1 && counts.iter().all(|count| count.is_multiple_of(run))
    }

    pub fn layout(self, address: u64) -> Layout {
        Layout {
            kind: self.kind,
            is_in_quads: self.is_in_runs(4, address),
            batch: self.batches.stride,
            row: self.rows.stride,
            column: self.columns.stride,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.batches.size != 1 {
            write!(f, "{}×", self.batches.size)?;
        }
        write!(f, "{}×{}", self.rows.size, self.columns.size)
    }
}

const CAST: &str = "a float is whole, aligned halfwords";

impl<'a> Factor<'a> {
    fn new<T: Float, const RANK: usize>(matrices: MemRef<'a, T, RANK>) -> Self {
        let shape = Shape::new(T::KIND, matrices.shape(), matrices.strides());
        Self { halfwords: matrices.view().cast().expect(CAST), shape }
    }

    pub(super) fn row<T: Float>(elements: &'a View<T>) -> Self {
        Self::new::<T, 1>(elements.into())
    }

    pub(super) fn transposed(self) -> Self {
        Self { shape: self.shape.transposed(), ..self }
    }

    pub(super) fn layout(self) -> Layout {
        self.shape.layout(self.halfwords.addr())
    }
}

impl<'a> Target<'a> {
    pub(super) fn new<T: Float, const RANK: usize>(matrices: MemRefMut<'a, T, RANK>) -> Self {
        let shape = Shape::new(T::KIND, matrices.shape(), matrices.strides());
        Self { halfwords: matrices.into_view().cast_mut().expect(CAST), shape }
    }

    pub(super) fn layout(&self) -> Layout {
        self.shape.layout(self.halfwords.addr())
    }
}

macro_rules! conversions {
    ($($operand:ident from $source:ty, $rank:literal;)*) => {$(
        impl<'a, T: Float> From<$source> for $operand<'a> {
            fn from(matrices: $source) -> Self {
                Self::new::<T, $rank>(matrices.into())
            }
        }
    )*};
}
conversions! {
    Factor from Shaped<'a, T>, 2;
    Factor from MemRef<'a, T, 2>, 2;
    Factor from MemRef<'a, T, 3>, 3;
    Target from ShapedMut<'a, T>, 2;
    Target from MemRefMut<'a, T, 2>, 2;
    Target from MemRefMut<'a, T, 3>, 3;
    Target from &'a mut MemRefMut<'_, T, 2>, 2;
    Target from &'a mut MemRefMut<'_, T, 3>, 3;
}
