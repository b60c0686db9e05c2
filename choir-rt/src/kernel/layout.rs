//! The ways to share an `Out` among threads.

use super::axes::Axes;

/// [`Flat`], [`Rows`], [`Grid`] or [`Dims`].
pub trait Layout: sealed::Sealed {}

pub(super) mod sealed {
    pub trait Sealed: Copy {
        /// Panics if two outputs differ in shape. Each comes with its numbers of rows and of columns.
        #[track_caller]
        fn check_same_shape(&self, _: &Self, rows: [usize; 2], columns: [usize; 2]) {
            let [a, b] = rows;
            assert!(a == b, "zipped outputs must have as many rows, but they have {a} and {b}");
            let [a, b] = columns;
            assert!(a == b, "zipped outputs must have one length, but they have {a} and {b}");
        }
    }
}

macro_rules! dense_layouts {
    ($($layout:ident),*) => {$(
        impl Layout for $layout {}
        impl sealed::Sealed for $layout {}
    )*};
}
dense_layouts!(Flat, Rows, Grid);

/// Elements by index: iterating yields `(index, &mut T)`. The launch argument is `&mut View<T>`.
#[derive(Clone, Copy)]
pub struct Flat(pub(super) ());

/// A row for each block: iterating yields `(row, Row)` to all the block's threads alike, so they may synchronise
/// inside that loop, and iterating the [`Row`](crate::layout::Row) yields `(column, &mut T)`. The launch argument is
/// `view.shaped_mut(rows, columns)?`.
///
/// ```
/// # use choir_rt::prelude::*;
/// fn normalise(input: &[f32], output: Out<f32, choir_rt::layout::Rows>) {
///     let columns = output.columns();
///     for (row, cells) in output {
///         let input = &input[row * columns..][..columns];
///         let part: f32 = input.iter().skip(gpu::thread_idx().x).step_by(gpu::block_dim().x).sum();
///         let total = gpu::block::sum(part);
///         for (column, cell) in cells {
///             *cell = input[column] / total;
///         }
///     }
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Rows(pub(super) ());

/// Elements in two dimensions: iterating yields `((row, column), &mut T)`. The launch argument is
/// `view.shaped_mut(rows, columns)?`.
///
/// ```
/// # use choir_rt::prelude::*;
/// fn identity(matrix: Out<f32, choir_rt::layout::Grid>) {
///     for ((row, column), cell) in matrix {
///         *cell = if row == column { 1.0 } else { 0.0 };
///     }
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Grid(pub(super) ());

/// Elements of `N` axes: iterating yields `([usize; N], &mut T)`. The launch argument is a
/// [`MemRefMut`](crate::MemRefMut), as from `view.memref_mut([2, 3, 4])?`, whose strides do not overlap.
///
/// ```
/// # use choir_rt::{Tensor, layout::Dims, prelude::*};
/// fn reverse_axes(x: Tensor<u32, 3>, y: Out<u32, Dims<3>>) {
///     for ([a, b, c], y) in y {
///         *y = x[[c, b, a]];
///     }
/// }
/// ```
#[derive(Clone, Copy)]
pub struct Dims<const N: usize>(pub(super) Axes<N>);

impl<const N: usize> Layout for Dims<N> {}

impl<const N: usize> sealed::Sealed for Dims<N> {
    #[track_caller]
    fn check_same_shape(&self, other: &Self, _: [usize; 2], _: [usize; 2]) {
        if !self.0.has_shape_of(&other.0) {
            let [a, b] = [self.0.sizes, other.0.sizes];
            panic!("zipped outputs must have one shape, but they have {a:?} and {b:?}");
        }
    }
}
