//! Brings tiles of 16-bit elements into shared memory for `gpu::matrix`, from rows of any length and alignment.

use crate::tile::Chunk;
use bytemuck::Pod;
use choir_rt::gpu::matrix::{A, B, Half, Layout};
use choir_rt::prelude::*;

/// The threads of a block that stages tiles.
pub const THREADS: usize = 256;
/// The elements in a chunk.
const RUN: usize = 8;

/// A matrix whose rows start `stride` elements apart. It reads as zeros past its edges.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    pub elements: &'a [T],
    pub rows: usize,
    pub columns: usize,
    pub stride: usize,
}

impl<T: Half + Pod> Matrix<'_, T> {
    /// The elements from `(row, column)` on.
    pub fn chunk(self, row: usize, column: usize) -> [u16; RUN] {
        let (elements, start): (&[u16], _) = (bytemuck::cast_slice(self.elements), row * self.stride + column);
        let rest = elements.get(start..).unwrap_or_default();
        let left_in_row = if row < self.rows { self.columns.saturating_sub(column) } else { 0 };
        if let Some(&whole) = rest.first_chunk().filter(|_| left_in_row >= RUN) {
            return whole;
        }
        // A loop keeps the edges from costing the other tiles registers.
        let mut bits = 0u128;
        for &element in rest[..left_in_row.min(rest.len())].iter().rev() {
            gpu::unroll_by::<1>();
            bits = bits << 16 | u128::from(element);
        }
        bytemuck::cast(bits)
    }
}

/// Lines that lie along k: the rows of A, or the columns of B.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    chunks: Shared<'a, Chunk>,
    count: usize,
    depth: usize,
}

impl<'a> Lines<'a> {
    /// The room that `count` lines take. A chunk of padding puts neighbouring lines in different banks.
    pub const fn chunks(count: usize, depth: usize) -> usize {
        count * (depth / RUN + 1)
    }

    /// `count × depth` is a multiple of 2048, so that all threads copy as much.
    pub fn new(memory: Shared<'a, Chunk>, start: usize, count: usize, depth: usize) -> Self {
        Self { chunks: memory.slice(start..start + Self::chunks(count, depth)), count, depth }
    }

    fn pitch(self) -> usize {
        self.depth + RUN
    }

    /// Gives each line a row, from a function that gives the elements from a row and a column on. Every thread calls it.
    pub fn fill_rows(self, chunk: impl Fn(usize, usize) -> [u16; RUN]) {
        let width = self.depth / RUN;
        for pass in 0..self.count * width / THREADS {
            gpu::unroll();
            let index = pass * THREADS + gpu::thread_idx().x;
            let (line, along) = (index / width, index % width);
            self.chunks.store(line * (width + 1) + along, bytemuck::cast(chunk(line, along * RUN)));
        }
    }

    /// As [`Self::fill_rows`], but each line gets a column.
    pub fn fill_columns(self, chunk: impl Fn(usize, usize) -> [u16; RUN]) {
        for pass in 0..self.count * self.depth / RUN / THREADS {
            gpu::unroll();
            // Four threads read 64 bytes together. More would write to the same banks.
            let index = pass * THREADS + gpu::thread_idx().x;
            let (along, first) = (index / 4 % self.depth, (index / 4 / self.depth * 4 + index % 4) * RUN);
            for (line, &element) in chunk(along, first).iter().enumerate() {
                gpu::unroll();
                self.chunks.cast().store((first + line) * self.pitch() + along, element);
            }
        }
    }

    /// The 16 lines from `line` on, from `k` on.
    pub fn as_a<T: Half + Pod>(self, line: usize, k: usize) -> A<T> {
        A::load(self.chunks.cast(), line * self.pitch() + k, Layout::RowMajor(self.pitch()))
    }

    pub fn as_b<T: Half + Pod>(self, line: usize, k: usize) -> B<T> {
        B::load(self.chunks.cast(), line * self.pitch() + k, Layout::ColumnMajor(self.pitch()))
    }
}
