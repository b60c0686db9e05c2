//! The matrix that products are added to.

use super::elements::{Element, Half, Sum};
use super::factors::{A, B};
use super::memory::{self, Destination, Layout, Source};
use super::rows::{self, Rows};
use super::tile::{Kind, Place, WORDS, expect_whole_warp};

/// This lane's part of a product, of 16 rows and 16 columns. Each element is in exactly one lane.
#[derive(Clone, Copy)]
pub struct Sums<S = f32>([S; WORDS]);

/// Adds `a[i] × b[j]` to each `sums[i][j]`. It is quicker than the products one by one, most of all on the CPU.
///
/// It panics unless every lane of the warp is there.
#[track_caller]
pub fn multiply_tiles<T: Element, const M: usize, const N: usize>(
    a: &[A<T>; M],
    b: &[B<T>; N],
    sums: &mut [[Sums<T::Sum>; N]; M],
) {
    expect_whole_warp();
    for_each_held!(j in N => {
        let right = b[j].words;
        // SAFETY: it is a fragment, and all the lanes are here.
        unsafe { T::offer((&raw const right).cast()) };
        for_each_held!(i in M => {
            let (left, mut product) = (a[i].words, sums[i][j].0);
            // SAFETY: the same holds for these, and `right` was the last to be offered.
            unsafe { T::multiply_add((&raw mut product).cast(), (&raw const left).cast(), (&raw const right).cast()) };
            sums[i][j].0 = product;
        });
    });
}

impl<S: Sum> Sums<S> {
    /// All zeros.
    pub fn zero() -> Self {
        Self::filled(S::zeroed())
    }

    /// `value` everywhere.
    pub const fn filled(value: S) -> Self {
        Self([value, value, value, value, value, value, value, value])
    }

    /// Asks `element(row, column)` for each of this lane's elements.
    pub fn from_fn(mut element: impl FnMut(usize, usize) -> S) -> Self {
        Self::zero().map(|row, column, _| element(row, column))
    }

    /// Loads the tile whose first element is `memory[start]`. It panics if any of it is out of bounds.
    #[track_caller]
    pub fn load(memory: impl Source<S>, start: usize, layout: Layout) -> Self {
        let mut sums = Self::zero();
        // SAFETY: it is a fragment of sums.
        unsafe { memory::load((&raw mut sums.0).cast(), memory, start, layout, Kind::Sums) };
        sums
    }

    /// Stores the tile with its first element at `memory[start]`. It panics if any of it would be out of bounds.
    ///
    /// Other lanes can read it after `warp::sync()` or a barrier.
    #[track_caller]
    pub fn store(self, memory: impl Destination<S>, start: usize, layout: Layout) {
        // SAFETY: it is a fragment of sums.
        unsafe { memory::store((&raw const self.0).cast(), memory, start, layout) }
    }

    /// `a × b + self`. It panics unless every lane of the warp is there.
    #[must_use]
    #[track_caller]
    pub fn multiply_add<T: Element<Sum = S>>(mut self, a: A<T>, b: B<T>) -> Self {
        expect_whole_warp();
        // SAFETY: these are fragments, and all the lanes are here.
        unsafe {
            T::offer((&raw const b.words).cast());
            T::multiply_add((&raw mut self.0).cast(), (&raw const a.words).cast(), (&raw const b.words).cast());
        }
        self
    }

    /// Replaces each element by `change(row, column, element)`.
    #[must_use]
    pub fn map<U: Sum>(self, mut change: impl FnMut(usize, usize, S) -> U) -> Sums<U> {
        let mut changed = Sums::zero();
        for_each_held!(index in Kind::Sums.held() => {
            let Place { line: row, depth: column } = Kind::Sums.place(index);
            changed.0[index] = change(row, column, self.0[index]);
        });
        changed
    }

    /// Calls `visit(row, column, element)` for each of this lane's elements.
    pub fn for_each(self, mut visit: impl FnMut(usize, usize, S)) {
        for_each_held!(index in Kind::Sums.held() => {
            let Place { line: row, depth: column } = Kind::Sums.place(index);
            visit(row, column, self.0[index]);
        });
    }

    /// Combines each element with the one at the same place in `other`.
    #[must_use]
    pub fn zip<U: Sum>(mut self, other: Sums<U>, mut combine: impl FnMut(S, U) -> S) -> Self {
        for_each_held!(index in Kind::Sums.held() => self.0[index] = combine(self.0[index], other.0[index]));
        self
    }

    /// Combines each element with the number of its row.
    #[must_use]
    pub fn zip_rows<U: Sum>(mut self, numbers: Rows<U>, mut combine: impl FnMut(S, U) -> S) -> Self {
        for_each_held!(index in Kind::Sums.held() => {
            self.0[index] = combine(self.0[index], numbers.0[rows::holding(index)]);
        });
        self
    }

    /// Combines the 16 elements of each row, in an order that is fixed for each target. `combine` must be commutative.
    ///
    /// It panics unless every lane of the warp is there.
    #[track_caller]
    pub fn reduce_rows(self, mut combine: impl FnMut(S, S) -> S) -> Rows<S> {
        expect_whole_warp();
        let mut own = Rows::filled(S::zeroed());
        for_each_held!(index in Kind::Sums.held() => {
            let row = rows::holding(index);
            own.0[row] = if index == rows::first_sum(row) { self.0[index] } else { combine(own.0[row], self.0[index]) };
        });
        own.across_lanes(combine)
    }
}

impl Sums<f32> {
    /// Rounds it to the left factor of another product. It panics unless every lane of the warp is there.
    #[track_caller]
    pub fn round<T: Half>(self) -> A<T> {
        expect_whole_warp();
        let mut a = A::zero();
        // SAFETY: these are fragments, and all the lanes are here.
        unsafe { T::round((&raw mut a.words).cast(), (&raw const self.0).cast()) };
        a
    }
}

impl<S: Sum> Default for Sums<S> {
    fn default() -> Self {
        Self::zero()
    }
}
