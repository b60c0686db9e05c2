//! A number for each row of the sums.

use super::elements::Sum;
use super::tile::Kind;
use crate::gpu::{target, warp};

/// This lane's part of 16 numbers, one for each row of [`Sums`](super::Sums): the maxima and totals of a softmax, say.
///
/// Each lane that has part of a row has its number too.
#[derive(Clone, Copy)]
pub struct Rows<S = f32>(pub(super) [S; 2]);

/// How many rows a lane has parts of.
pub(super) fn held() -> usize {
    if target::is_nvidia() { 2 } else { 1 }
}

/// Which of those one of its sums is in.
pub(super) fn holding(sum: usize) -> usize {
    sum / 2 % held()
}

/// The first of this lane's sums that is in that row.
pub(super) fn first_sum(row: usize) -> usize {
    2 * row
}

impl<S: Sum> Rows<S> {
    /// `value` for every row.
    pub const fn filled(value: S) -> Self {
        Self([value; 2])
    }

    /// Replaces each number by `change(row, number)`.
    #[must_use]
    pub fn map(mut self, mut change: impl FnMut(usize, S) -> S) -> Self {
        for_each_held!(index in held() => self.0[index] = change(Kind::Sums.place(first_sum(index)).line, self.0[index]));
        self
    }

    /// Combines each number with that of the same row in `other`.
    #[must_use]
    pub fn zip(mut self, other: Self, mut combine: impl FnMut(S, S) -> S) -> Self {
        for_each_held!(index in held() => self.0[index] = combine(self.0[index], other.0[index]));
        self
    }

    /// Calls `visit(row, number)` for each row, in one lane of the warp.
    pub fn for_each(self, mut visit: impl FnMut(usize, S)) {
        if Kind::Sums.place(0).depth == 0 {
            for_each_held!(index in held() => visit(Kind::Sums.place(first_sum(index)).line, self.0[index]));
        }
    }

    /// Combines each number with those of the other lanes that have part of its row.
    pub(super) fn across_lanes(mut self, mut combine: impl FnMut(S, S) -> S) -> Self {
        let nearest = if target::is_nvidia() { 1 } else { 16 };
        let doublings = if target::is_nvidia() || warp::size() == 64 { 2 } else { 1 };
        for_each_held!(step in doublings * held() => {
            let (index, distance) = (step % held(), nearest << (step / held()));
            self.0[index] = combine(self.0[index], warp::shuffle_xor(self.0[index], distance));
        });
        self
    }
}
