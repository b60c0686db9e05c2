//! A row that one thread of the CPU takes, a piece at a time.
//!
//! A piece is widened into scratch memory, where it stays in the first cache for all the passes over it.

use crate::float::Float;
use crate::lanes::{self, LANES};
use crate::worker::{self, rows_in_run};
use choir_rt::{Scatter, Shared, shared};
use core::ops::Range;

const PIECE: usize = 4096;

pub struct Row<'a, T> {
    /// It is empty in place.
    input: &'a [T],
    pub output: Scatter<'a, T>,
}

/// Calls `visit` with each of this block's rows.
pub fn for_rows<T: Float>(rows: usize, columns: usize, input: &[T], output: Scatter<T>, visit: impl Fn(Row<'_, T>)) {
    for row in worker::share(rows, rows_in_run(columns)) {
        let range = row * columns..(row + 1) * columns;
        visit(Row { input: input.get(range.clone()).unwrap_or(&[]), output: output.slice(range) });
    }
}

impl<T: Float> Row<'_, T> {
    pub fn first(&self) -> f32 {
        self.input.first().copied().unwrap_or_else(|| self.output.load(0)).widen()
    }

    /// Whether the row is one piece, which need be loaded only once.
    pub fn is_short(&self) -> bool {
        self.output.len() <= PIECE
    }

    /// The columns of each piece.
    pub fn pieces(&self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        let len = self.output.len();
        (0..len.div_ceil(PIECE)).map(move |index| index * PIECE..len.min((index + 1) * PIECE))
    }

    /// Puts these columns in place of the last piece, and fills up their last vectors with `padding`.
    pub fn load(&self, columns: Range<usize>, padding: f32) -> Piece {
        let piece = Piece::held(columns.len());
        piece.chunks().store(piece.chunks().len() - 1, [padding; LANES]);
        if let Some(input) = self.input.get(columns.clone()) {
            (0..input.len()).for_each(|index| piece.0.store(index, input[index].widen()));
        } else {
            let input = self.output.slice(columns);
            (0..input.len()).for_each(|index| piece.0.store(index, input.load(index).widen()));
        }
        piece
    }

    /// Stores in these columns what `change` makes of the piece's elements, and their indices in it.
    pub fn store(&self, columns: Range<usize>, piece: Piece, change: impl Fn(f32, usize) -> f32) {
        let output = self.output.slice(columns);
        (0..output.len()).for_each(|index| output.store(index, T::narrow(change(piece.0.load(index), index))));
    }
}

/// Some of a row, in `f32`, and padding up to whole chunks.
#[derive(Clone, Copy)]
pub struct Piece(Shared<'static, f32>);

impl Piece {
    /// The piece of `len` elements that was loaded last.
    pub fn held(len: usize) -> Self {
        Self(shared!([f32; PIECE], align = 64).slice(0..len.next_multiple_of(LANES)))
    }

    fn chunks(self) -> Shared<'static, [f32; LANES]> {
        self.0.cast()
    }

    /// Changes each element, and the padding.
    pub fn update(self, change: impl Fn(f32) -> f32) {
        (0..self.0.len()).for_each(|index| self.0.store(index, change(self.0.load(index))));
    }

    /// Gives the padding after `len` elements another value.
    pub fn pad(self, len: usize, padding: f32) {
        (len..self.0.len()).for_each(|index| self.0.store(index, padding));
    }

    pub fn sum(self, term: impl Fn(f32) -> f32) -> f32 {
        lanes::fold(self.chunks().len(), |index| self.chunks().load(index), 0.0, term, |a, b| a + b)
    }

    /// The greatest element that is no NaN, or `floor` if that is more.
    pub fn peak(self, floor: f32) -> f32 {
        lanes::fold(self.chunks().len(), |index| self.chunks().load(index), floor, |x| x, lanes::higher)
    }
}
