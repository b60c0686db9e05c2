//! Outputs whose rows each belong to one block.

use super::sealed::{Shape, Storage};
use super::{Out, Outputs, Zip};
use crate::kernel::layout::Rows;
use crate::kernel::partition::{Rank, Share};

/// This block's rows of an output.
pub struct RowIter<O> {
    outputs: O,
    rows: Share,
}

impl<O: Outputs> RowIter<O> {
    pub(super) fn new(outputs: O) -> Self {
        let Shape { rows, plan, .. } = outputs.extent();
        Self { rows: plan.rows_of_block(rows), outputs }
    }
}

impl<O: Outputs> Iterator for RowIter<O> {
    type Item = (usize, Row<O>);

    fn next(&mut self) -> Option<Self::Item> {
        let row = self.outputs.advance(false, self.rows.next())?;
        // SAFETY: each row comes once, and takes only its own indices.
        Some((row, Row { outputs: unsafe { self.outputs.duplicate() }, row }))
    }
}

/// One row, which belongs to this block. Iterating yields this thread's `(column, &mut T)`.
///
/// `&row` and `&mut row` can be walked any number of times. A thread gets the same columns each time, so it needs no
/// barrier to see what it wrote.
///
/// ```
/// # use choir_rt::{layout::Rows, prelude::*};
/// fn normalise(rows: Out<f32, Rows>) {
///     for (_, mut row) in rows {
///         let total = gpu::block::sum(row.iter().map(|(_, x)| x).sum::<f32>());
///         for (_, x) in &mut row {
///             *x /= total;
///         }
///     }
/// }
/// ```
pub struct Row<O> {
    outputs: O,
    row: usize,
}

impl<O: Outputs> Row<O> {
    /// The number of elements in the whole row, across all threads.
    pub fn len(&self) -> usize {
        self.outputs.extent().columns
    }

    /// Whether the whole row is empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// This thread's `(column, &T)`.
    pub fn iter<'r>(&'r self) -> RowElements<O::Read>
    where
        O: Lend<'r>,
    {
        RowElements::new(self.outputs.to_read(), self.row, true)
    }

    /// This thread's `(column, &mut T)`.
    pub fn iter_mut<'r>(&'r mut self) -> RowElements<O::Written>
    where
        O: Lend<'r>,
    {
        RowElements::new(self.outputs.to_write(), self.row, true)
    }
}

impl<O: Outputs> IntoIterator for Row<O> {
    type Item = (usize, O::Item);
    type IntoIter = RowElements<O>;

    fn into_iter(self) -> RowElements<O> {
        RowElements::new(self.outputs, self.row, false)
    }
}

impl<'r, O: Outputs + Lend<'r>> IntoIterator for &'r Row<O> {
    type Item = <Self::IntoIter as Iterator>::Item;
    type IntoIter = RowElements<O::Read>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'r, O: Outputs + Lend<'r>> IntoIterator for &'r mut Row<O> {
    type Item = <Self::IntoIter as Iterator>::Item;
    type IntoIter = RowElements<O::Written>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

/// This thread's elements of a [`Row`].
pub struct RowElements<O> {
    outputs: O,
    first: usize,
    share: Share,
}

impl<O: Outputs> RowElements<O> {
    fn new(outputs: O, row: usize, is_borrowed: bool) -> Self {
        outputs.start_walk(is_borrowed);
        let Shape { columns, plan, .. } = outputs.extent();
        Self { first: row * columns, share: plan.share(columns, Rank::thread_in_block()), outputs }
    }
}

impl<O: Outputs> Iterator for RowElements<O> {
    type Item = (usize, O::Item);

    fn next(&mut self) -> Option<Self::Item> {
        let column = self.outputs.advance(true, self.share.next())?;
        // SAFETY: the row is this block's, and a share yields only this thread's columns, each once. What an earlier
        // walk gave is no longer borrowed, unless both only read.
        Some((column, unsafe { self.outputs.take(self.first.unchecked_add(column)) }))
    }
}

/// Outputs as they are while a row is borrowed for `'r`: their items last no longer than that.
pub trait Lend<'r> {
    type Read: Outputs<Layout = Rows>;
    type Written: Outputs<Layout = Rows>;

    fn to_read(&'r self) -> Self::Read;

    fn to_write(&'r mut self) -> Self::Written;
}

impl<'r, T: 'r> Lend<'r> for Out<'_, T, Rows> {
    type Read = ReadOnly<'r, T>;
    type Written = Out<'r, T, Rows>;

    fn to_read(&'r self) -> Self::Read {
        // SAFETY: the copy only reads, and the original cannot write while it is borrowed.
        ReadOnly(unsafe { self.duplicate() })
    }

    fn to_write(&'r mut self) -> Self::Written {
        // SAFETY: the original takes nothing while it is borrowed.
        unsafe { self.duplicate() }
    }
}

impl<'r, A: Lend<'r>, B: Lend<'r>> Lend<'r> for Zip<A, B> {
    type Read = Zip<A::Read, B::Read>;
    type Written = Zip<A::Written, B::Written>;

    fn to_read(&'r self) -> Self::Read {
        Zip(self.0.to_read(), self.1.to_read())
    }

    fn to_write(&'r mut self) -> Self::Written {
        Zip(self.0.to_write(), self.1.to_write())
    }
}

/// An output whose items are `&T`.
pub struct ReadOnly<'r, T>(Out<'r, T, Rows>);

impl<T> Outputs for ReadOnly<'_, T> {}

impl<'r, T> Storage for ReadOnly<'r, T> {
    type Layout = Rows;
    type Item = &'r T;

    fn extent(&self) -> Shape {
        self.0.extent()
    }

    fn layout(&self) -> &Rows {
        self.0.layout()
    }

    fn advance<I>(&self, is_in_row: bool, item: Option<I>) -> Option<I> {
        self.0.advance(is_in_row, item)
    }

    fn start_walk(&self, is_borrowed: bool) {
        self.0.start_walk(is_borrowed);
    }

    unsafe fn take(&self, index: usize) -> &'r T {
        // SAFETY: the element is this thread's, which only reads it meanwhile.
        unsafe { &*self.0.audit.element(self.0.start.add(index)) }
    }

    unsafe fn duplicate(&self) -> Self {
        // SAFETY: neither writes.
        Self(unsafe { self.0.duplicate() })
    }
}
