//! Outputs whose elements each belong to one thread.

mod dims;
mod rows;

pub use dims::DimsElements;
pub use rows::{Row, RowElements, RowIter};

use super::audit::Audit;
use super::layout::sealed::Sealed as _;
use super::layout::{self, Flat, Grid, Rows};
use super::partition::{Plan, Rank, Share};
use core::marker::PhantomData;

/// A buffer that a kernel writes by iterating over it. Each element goes to exactly one thread, whatever the grid.
///
/// Which thread gets it is unspecified, so that each target can take its fastest order: use the index that comes
/// with the element. For the same reason every loop over it must run to its end, so write `continue` in place of
/// `return` or `break`. See [`layout`](crate::layout) for rows, 2-D and tensors.
///
/// ```
/// # use choir_rt::prelude::*;
/// fn split(pairs: &[[f32; 2]], left: Out<f32>, right: Out<f32>) {
///     for (i, (left, right)) in left.zip(right) {
///         [*left, *right] = pairs[i];
///     }
/// }
/// ```
pub struct Out<'a, T, Layout = Flat> {
    start: *mut T,
    rows: usize,
    columns: usize,
    plan: Plan,
    audit: Audit,
    layout: Layout,
    launch: PhantomData<&'a mut T>,
}

impl<T, Layout> Out<'_, T, Layout> {
    /// # Safety
    /// `start` holds `rows * columns` elements, placed as `layout` says, that only this parameter reaches, and this is the
    /// calling thread's only `Out` for it. Every thread has the same `plan`, but for the two forms of a chunk.
    pub(super) unsafe fn new(
        start: *mut T,
        rows: usize,
        columns: usize,
        layout: Layout,
        plan: Plan,
        audit: Audit,
    ) -> Self {
        Self { start, rows, columns, plan, audit, layout, launch: PhantomData }
    }

    /// The number of elements in the whole output, across all threads.
    pub fn len(&self) -> usize {
        self.rows * self.columns
    }

    /// Whether the whole output is empty.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of rows. A flat output has one, and one of many axes has the product of all sizes but the last.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of elements in a row.
    pub fn columns(&self) -> usize {
        self.columns
    }
}

impl<T, Layout: layout::Layout> Out<'_, T, Layout> {
    /// Walks two outputs together, and yields `(index, (&mut T, &mut U))`. It panics if their shapes differ.
    #[track_caller]
    pub fn zip<B: Outputs<Layout = Layout>>(self, other: B) -> Zip<Self, B> {
        Zip::new(self, other)
    }
}

/// An [`Out`], or several that were zipped.
pub trait Outputs: sealed::Storage {}

mod sealed {
    pub struct Shape {
        pub(super) rows: usize,
        pub(super) columns: usize,
        pub(super) plan: super::Plan,
    }

    pub trait Storage {
        type Layout: super::layout::Layout;
        /// `&mut T`, or a pair of such.
        type Item;

        fn extent(&self) -> Shape;

        /// The first output's.
        fn layout(&self) -> &Self::Layout;

        /// Every walk of a row starts here.
        fn start_walk(&self, is_borrowed: bool);

        /// Every step of an iterator passes its outcome through here.
        fn advance<I>(&self, is_in_row: bool, item: Option<I>) -> Option<I>;

        /// # Safety
        /// `index` is in bounds and belongs to this thread, which has not taken it before.
        unsafe fn take(&self, index: usize) -> Self::Item;

        /// As `take`, where each output's layout tells where the element is.
        ///
        /// # Safety
        /// As for `take`.
        unsafe fn take_at(&self, offset: impl Fn(&Self::Layout) -> usize + Copy) -> Self::Item {
            // SAFETY: passed on to the caller.
            unsafe { self.take(offset(self.layout())) }
        }

        /// # Safety
        /// The copy and the original take different indices.
        unsafe fn duplicate(&self) -> Self;
    }
}
use sealed::{Shape, Storage};

impl<T, Layout: layout::Layout> Outputs for Out<'_, T, Layout> {}

impl<'a, T, Layout: layout::Layout> Storage for Out<'a, T, Layout> {
    type Layout = Layout;
    type Item = &'a mut T;

    fn extent(&self) -> Shape {
        Shape { rows: self.rows, columns: self.columns, plan: self.plan }
    }

    fn layout(&self) -> &Layout {
        &self.layout
    }

    fn start_walk(&self, is_borrowed: bool) {
        self.audit.start_walk(is_borrowed);
    }

    fn advance<I>(&self, is_in_row: bool, item: Option<I>) -> Option<I> {
        self.audit.advance(is_in_row, item)
    }

    unsafe fn take(&self, index: usize) -> &'a mut T {
        // SAFETY: the caller has the element to itself.
        unsafe { &mut *self.audit.element(self.start.add(index)) }
    }

    unsafe fn duplicate(&self) -> Self {
        Self { launch: PhantomData, ..*self }
    }
}

/// Outputs of one shape, walked together.
pub struct Zip<A, B>(A, B);

impl<A: Outputs, B: Outputs<Layout = A::Layout>> Zip<A, B> {
    #[track_caller]
    fn new(first: A, second: B) -> Self {
        check_same_shape(&first, &second);
        Self(first, second)
    }

    /// Adds one more output, and yields `(index, ((&mut T, &mut U), &mut V))`.
    #[track_caller]
    pub fn zip<C: Outputs<Layout = A::Layout>>(self, other: C) -> Zip<Self, C> {
        Zip::new(self, other)
    }
}

#[track_caller]
fn check_same_shape<A: Outputs>(first: &A, second: &impl Outputs<Layout = A::Layout>) {
    let (a, b) = (first.extent(), second.extent());
    first.layout().check_same_shape(second.layout(), [a.rows, b.rows], [a.columns, b.columns]);
}

impl<A: Outputs, B: Outputs<Layout = A::Layout>> Outputs for Zip<A, B> {}

impl<A: Outputs, B: Outputs<Layout = A::Layout>> Storage for Zip<A, B> {
    type Layout = A::Layout;
    type Item = (A::Item, B::Item);

    fn extent(&self) -> Shape {
        self.0.extent()
    }

    fn layout(&self) -> &Self::Layout {
        self.0.layout()
    }

    fn start_walk(&self, is_borrowed: bool) {
        self.0.start_walk(is_borrowed);
        self.1.start_walk(is_borrowed);
    }

    fn advance<I>(&self, is_in_row: bool, item: Option<I>) -> Option<I> {
        self.1.advance(is_in_row, self.0.advance(is_in_row, item))
    }

    unsafe fn take(&self, index: usize) -> Self::Item {
        // SAFETY: both have one shape, so the caller's index is this thread's in each.
        unsafe { (self.0.take(index), self.1.take(index)) }
    }

    unsafe fn take_at(&self, offset: impl Fn(&Self::Layout) -> usize + Copy) -> Self::Item {
        // SAFETY: as above.
        unsafe { (self.0.take_at(offset), self.1.take_at(offset)) }
    }

    unsafe fn duplicate(&self) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Self(self.0.duplicate(), self.1.duplicate()) }
    }
}

/// This thread's elements of a flat output.
pub struct Elements<O> {
    outputs: O,
    share: Share,
}

impl<O: Outputs> Elements<O> {
    fn new(outputs: O) -> Self {
        let Shape { columns, plan, .. } = outputs.extent();
        Self { outputs, share: plan.share(columns, Rank::thread_in_grid()) }
    }

    /// As [`Iterator::zip`], but it panics if the outputs' lengths differ, where the indices would too.
    #[track_caller]
    pub fn zip<P: Outputs<Layout = O::Layout>>(
        mut self,
        other: impl IntoIterator<IntoIter = Elements<P>>,
    ) -> impl Iterator<Item = ((usize, O::Item), (usize, P::Item))> {
        let mut other = other.into_iter();
        check_same_shape(&self.outputs, &other.outputs);
        // Unlike `Iterator::zip`, it runs both to their ends.
        core::iter::from_fn(move || match (self.next(), other.next()) {
            (Some(first), Some(second)) => Some((first, second)),
            (None, None) => None,
            _ => panic!("zipped outputs must be at the same element"),
        })
    }
}

impl<O: Outputs> Iterator for Elements<O> {
    type Item = (usize, O::Item);

    fn next(&mut self) -> Option<Self::Item> {
        let index = self.outputs.advance(false, self.share.next())?;
        // SAFETY: a share yields only this thread's indices, each once.
        Some((index, unsafe { self.outputs.take(index) }))
    }
}

/// This thread's elements of a 2-D output.
pub struct GridElements<O> {
    outputs: O,
    row: usize,
    later_rows: Share,
    /// What is left of the current row.
    columns: Share,
    whole_row: Share,
}

impl<O: Outputs> GridElements<O> {
    fn new(outputs: O) -> Self {
        let Shape { rows, columns, plan } = outputs.extent();
        let mut later_rows = Share::strided(rows, Rank::down());
        let whole_row = plan.share(if later_rows.next().is_some() { columns } else { 0 }, Rank::across());
        Self { outputs, row: Rank::down().index, later_rows, columns: whole_row, whole_row }
    }

    /// Moves on to the next row if need be.
    fn next_column(&mut self) -> Option<usize> {
        match self.columns.next() {
            Some(column) => Some(column),
            None if self.outputs.extent().plan.covers_rows() => None,
            None => {
                self.row = self.later_rows.next()?;
                self.columns = self.whole_row;
                self.columns.next()
            }
        }
    }
}

impl<O: Outputs> Iterator for GridElements<O> {
    type Item = ((usize, usize), O::Item);

    fn next(&mut self) -> Option<Self::Item> {
        let columns = self.outputs.extent().columns;
        let column = self.next_column();
        let column = self.outputs.advance(false, column)?;
        // SAFETY: the row and the column are both this thread's, and each pair comes once.
        Some(((self.row, column), unsafe { self.outputs.take(self.row.unchecked_mul(columns).unchecked_add(column)) }))
    }
}

/// The iterator that a layout takes.
pub trait Walk<O> {
    type Iter: Iterator;

    fn walk(outputs: O) -> Self::Iter;
}

macro_rules! walks {
    ($($layout:ident => $iter:ident),*) => {$(
        impl<O: Outputs<Layout = Self>> Walk<O> for $layout {
            type Iter = $iter<O>;

            fn walk(outputs: O) -> $iter<O> {
                $iter::new(outputs)
            }
        }

        impl<T> IntoIterator for Out<'_, T, $layout> {
            type Item = <$iter<Self> as Iterator>::Item;
            type IntoIter = $iter<Self>;

            fn into_iter(self) -> $iter<Self> {
                $iter::new(self)
            }
        }
    )*};
}
walks!(Flat => Elements, Grid => GridElements, Rows => RowIter);

impl<A: Outputs<Layout: Walk<Self>>, B: Outputs> IntoIterator for Zip<A, B> {
    type Item = <Self::IntoIter as Iterator>::Item;
    type IntoIter = <A::Layout as Walk<Self>>::Iter;

    fn into_iter(self) -> Self::IntoIter {
        A::Layout::walk(self)
    }
}
