//! The inner loop, which multiplies a strip by the panels.

use super::{DEPTH, WIDTH};
use crate::matmul::cpu::runs::Memory;
use crate::matmul::cpu::{CACHE_LINE, lanes, multiply_add};
use choir_rt::prelude::*;
use core::array::from_fn;

pub const MOST_ROWS: usize = 8;
const MOST_COLUMNS: usize = 48;
/// The lines of `b` that are packed together. It divides every tile's columns.
pub const GROUP: usize = 8;

/// The sums that are in registers at once.
#[derive(Clone, Copy)]
pub struct Tile {
    pub rows: usize,
    pub columns: usize,
}

impl Tile {
    /// Of 16 registers it takes 12, and of the 32 of NEON and AVX-512 it takes 24.
    pub fn wide() -> Self {
        match (lanes(), gpu::target::has_fma()) {
            (16, _) => Self { rows: 8, columns: 48 },
            (_, true) => Self { rows: 6, columns: 16 },
            (_, false) => Self { rows: 6, columns: 8 },
        }
    }

    /// For the last few columns.
    pub fn narrow() -> Self {
        Self { columns: lanes().max(GROUP), ..Self::wide() }
    }
}

/// From the first element of `count` lines of `b` to their last. A panel has the lines of one wide tile side by side.
pub fn in_panels(panels: Shared<'_, f32>, line: usize, count: usize) -> Shared<'_, f32> {
    let pitch = Tile::wide().columns;
    panels.part(line / pitch * pitch * DEPTH + line % pitch, (DEPTH - 1) * pitch + count)
}

/// Runs of bytes to ask the cache for, one for each row of a strip. They may lie anywhere.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub start: *const u8,
    pub apart: usize,
    pub len: usize,
}

/// The packed lines of `b`, for a part of k.
#[derive(Clone, Copy)]
pub struct Stage<'a> {
    pub panels: Shared<'a, f32>,
    pub columns: usize,
    pub depth: usize,
    /// Whether there are no sums yet.
    pub is_first: bool,
}

impl Stage<'_> {
    /// Adds its product with a strip, whose rows start `pitch` apart, to the first rows of `sums`.
    #[inline(never)]
    pub fn add_strip<M: Memory>(self, strip: M, pitch: usize, sums: Shared<'_, f32>, next: Wanted) {
        let this = Self { depth: self.depth.min(DEPTH), ..self };
        let (wide, narrow) = (Tile::wide(), Tile::narrow());
        let rows: [M; MOST_ROWS] = from_fn(|row| strip.part(row.min(wide.rows - 1) * pitch, this.depth));
        let (mut column, mut asked) = (0, 0);
        while column < this.columns {
            // The next strip is asked for a little at a time, and arrives during the arithmetic.
            while asked < wide.rows && asked * this.columns < (column + wide.columns) * wide.rows {
                for offset in (0..next.len).step_by(CACHE_LINE) {
                    gpu::prefetch(next.start.wrapping_add(asked * next.apart + offset));
                }
                asked += 1;
            }
            if this.columns - column > wide.columns - narrow.columns {
                this.add_tile(wide, rows, column, sums);
                column += wide.columns;
            } else {
                this.add_tile(narrow, rows, column, sums);
                column += narrow.columns;
            }
        }
    }

    fn add_tile(self, tile: Tile, rows: [impl Memory; MOST_ROWS], left: usize, sums: Shared<'_, f32>) {
        let panel = in_panels(self.panels, left, tile.columns);
        let sums = sums.part(left, (tile.rows - 1) * WIDTH + tile.columns);
        let places = || (0..tile.rows * tile.columns).map(|index| (index, index / tile.columns, index % tile.columns));
        let mut held = [0.0f32; MOST_ROWS * MOST_COLUMNS];
        if !self.is_first {
            for (index, row, column) in places() {
                gpu::unroll();
                held[index] = sums.load(row * WIDTH + column);
            }
        }
        for step in 0..self.depth {
            gpu::unroll_by::<4>();
            let panel = panel.part(step * Tile::wide().columns, tile.columns);
            let factors = rows.map(|row| row.at(step));
            for (index, row, column) in places() {
                gpu::unroll();
                held[index] = multiply_add(factors[row], panel.load(column), held[index]);
            }
        }
        for (index, row, column) in places() {
            gpu::unroll();
            sums.store(row * WIDTH + column, held[index]);
        }
    }
}
