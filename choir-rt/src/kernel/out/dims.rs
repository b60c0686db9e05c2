//! Outputs of any rank, with any strides that do not overlap.

use super::sealed::Shape;
use super::{Out, Outputs, Walk};
use crate::kernel::axes::for_each_axis;
use crate::kernel::layout::Dims;
use crate::kernel::partition::{Rank, Share};

impl<T, const N: usize> Out<'_, T, Dims<N>> {
    /// The size of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.layout.0.sizes
    }
}

/// This thread's elements of an output of `N` axes.
///
/// The grid's x runs along the last axis, its y along the one before, and its z through the planes that the others
/// make. So up to three axes take no division, and more take none for each element.
pub struct DimsElements<O, const N: usize> {
    outputs: O,
    /// Of the current row's elements, but for the last axis.
    index: [usize; N],
    later_planes: Share,
    /// What is left of the current plane.
    later_rows: Share,
    whole_plane: Share,
    /// What is left of the current row.
    columns: Share,
    whole_row: Share,
}

impl<O: Outputs<Layout = Dims<N>>, const N: usize> DimsElements<O, N> {
    fn new(outputs: O) -> Self {
        let Shape { columns, plan, .. } = outputs.extent();
        let axes = outputs.layout().0;
        let [deep, down, across] = match N {
            0 | 1 => [Rank::ALONE, Rank::ALONE, Rank::thread_in_grid()],
            2 => [Rank::ALONE, Rank::down(), Rank::across()],
            _ => [Rank::along(2), Rank::along(1), Rank::across()],
        };
        let mut later_planes = plan.outer_share(axes.product_but_last(2), deep);
        let whole_plane = plan.outer_share(axes.size_from_end(1), down);
        let mut later_rows = whole_plane;
        let first_plane = later_planes.upcoming();
        let has_row = later_planes.next().is_some() & later_rows.next().is_some();
        let whole_row = plan.share(if has_row { columns } else { 0 }, across);
        let mut this =
            Self { outputs, index: [0; N], later_planes, later_rows, whole_plane, columns: whole_row, whole_row };
        this.enter_plane(first_plane);
        this.set_index(1, whole_plane.upcoming());
        this
    }

    /// Sets the index of the axis that has `later` axes after it, if there is one.
    fn set_index(&mut self, later: usize, index: usize) {
        if later < N {
            self.index[N - 1 - later] = index;
        }
    }

    fn enter_plane(&mut self, mut plane: usize) {
        for_each_axis!(later in N => {
            if later >= 2 && later == N - 1 {
                self.set_index(later, plane);
            } else if later >= 2 {
                let size = self.outputs.layout().0.size_from_end(later).max(1);
                self.set_index(later, plane % size);
                plane /= size;
            }
        });
    }

    /// Moves on to the next row or plane if need be.
    fn next_column(&mut self) -> Option<usize> {
        match self.columns.next() {
            Some(column) => Some(column),
            None if N < 2 || self.outputs.extent().plan.covers_rows() => None,
            None => {
                let row = match self.later_rows.next() {
                    Some(row) => row,
                    None if N == 2 => return None,
                    None => {
                        let plane = self.later_planes.next()?;
                        self.enter_plane(plane);
                        self.later_rows = self.whole_plane;
                        self.later_rows.next()?
                    }
                };
                self.set_index(1, row);
                self.columns = self.whole_row;
                self.columns.next()
            }
        }
    }
}

impl<O: Outputs<Layout = Dims<N>>, const N: usize> Iterator for DimsElements<O, N> {
    type Item = ([usize; N], O::Item);

    fn next(&mut self) -> Option<Self::Item> {
        let column = self.next_column();
        let column = self.outputs.advance(false, column)?;
        let mut index = self.index;
        if N > 0 {
            index[N - 1] = column;
        }
        // SAFETY: the plane, the row and the column are all this thread's, and each three come once. The launch has
        // checked that no other index gives the same element.
        Some((index, unsafe { self.outputs.take_at(|Dims(axes)| axes.offset(index)) }))
    }
}

impl<O: Outputs<Layout = Self>, const N: usize> Walk<O> for Dims<N> {
    type Iter = DimsElements<O, N>;

    fn walk(outputs: O) -> Self::Iter {
        DimsElements::new(outputs)
    }
}

impl<T, const N: usize> IntoIterator for Out<'_, T, Dims<N>> {
    type Item = <Self::IntoIter as Iterator>::Item;
    type IntoIter = DimsElements<Self, N>;

    fn into_iter(self) -> Self::IntoIter {
        DimsElements::new(self)
    }
}
