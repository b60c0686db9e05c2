//! Makes results of a GPU's sums. Tiles pass through shared memory, so that each store fills whole sectors, and so that
//! the code for all types and activations is in a loop and not beside each register.

use super::plan::{Corner, Ending, Scaling};
use super::quads::{Quad, narrow};
use crate::float::{Element, Pack, with_kind};
use bytemuck::{Pod, try_cast_slice};
use choir_rt::Vector;
use choir_rt::prelude::*;
use core::array::from_fn;

/// Sums in shared memory, whose rows start `pitch` apart. All three sizes are multiples of four.
#[derive(Clone, Copy)]
pub struct SumTile<'a> {
    values: Shared<'a, f32>,
    rows: usize,
    columns: usize,
    pitch: usize,
}

impl<'a> SumTile<'a> {
    /// The `padding` of each row is for the caller to choose, so that its stores fall in different banks.
    pub fn new(memory: Shared<'a, f32>, rows: usize, columns: usize, padding: usize) -> Self {
        let pitch = columns + padding;
        Self { values: memory.slice(0..rows * pitch), rows, columns, pitch }
    }

    /// Stores neighbouring sums. `column` is a multiple of their number.
    pub fn store<P: Pack<Element = f32>>(self, row: usize, column: usize, sums: P) {
        self.values.cast::<P>().store(row * (self.pitch / P::LANES) + column / P::LANES, sums);
    }

    fn quad(self, row: usize, column: usize) -> Quad {
        self.values.cast::<Quad>().load(row * (self.pitch / 4) + column / 4)
    }
}

#[derive(Clone, Copy)]
pub struct Output<'a> {
    pub ending: Ending,
    pub bias: &'a [u16],
    pub c: Scatter<'a, u16>,
}

impl<'a> Output<'a> {
    /// All of `c`, which the host has seen to be aligned. A test that could panic would cost what [`store`] says.
    pub fn cells<U: Pod>(self) -> Option<Scatter<'a, U>> {
        self.c.as_ptr().cast::<U>().is_aligned().then(|| self.c.cast())
    }

    pub fn write(self, batch: usize, row: usize, column: usize, sum: f32) {
        let Scaling { alpha, beta, activation } = self.ending.scaling;
        let (kind, index) = (self.ending.c.kind, self.ending.c.index(batch, row, column));
        let mut value = alpha.mul_add(sum, self.bias_at(row, column));
        if beta != 0.0 {
            value =
                beta.mul_add(with_kind!(kind, T => self.cells::<T>().map_or(0.0, |c| load(c, index).widen())), value);
        }
        let value = activation.apply(value);
        with_kind!(kind, T => if let Some(c) = self.cells() {
            store(c, index, T::narrow(value));
        });
    }

    fn bias_at(self, row: usize, column: usize) -> f32 {
        if !self.ending.has_bias {
            return -0.0;
        }
        let index = self.ending.bias.index(0, row, column);
        with_kind!(self.ending.bias.kind, T => try_cast_slice::<u16, T>(self.bias).unwrap_or_default().get(index).map_or(0.0, |bias| bias.widen()))
    }

    /// Writes what lies within `m` rows and `n` columns. All the block's `threads` call it, after a barrier.
    pub fn write_tile(self, tile: SumTile<'_>, corner: Corner, [m, n]: [usize; 2], threads: usize) {
        let rows = m.saturating_sub(corner.top).min(tile.rows);
        let columns = n.saturating_sub(corner.left).min(tile.columns);
        let (thread, Ending { c, bias, has_bias, .. }) = (gpu::thread_idx().x, self.ending);
        if c.is_in_quads && c.is_row_major() && (!has_bias || bias.row == 0) {
            let column = thread % (tile.columns / 4) * 4;
            if column < columns {
                self.write_quads(tile, corner, rows, column, threads);
            }
            return;
        }
        for pass in 0..tile.rows * tile.columns / threads {
            gpu::unroll_by::<1>();
            let index = pass * threads + thread;
            let by_rows = (index / tile.columns, index % tile.columns);
            let (row, column) =
                if c.row == 1 && !c.is_row_major() { (index % tile.rows, index / tile.rows) } else { by_rows };
            if row < rows && column < columns {
                let sum = tile.values.load(row * tile.pitch + column);
                self.write(corner.batch, corner.top + row, corner.left + column, sum);
            }
        }
    }

    /// Writes this thread's share of the four columns from `column` on.
    fn write_quads(self, tile: SumTile<'_>, corner: Corner, rows: usize, column: usize, threads: usize) {
        let Ending { c, scaling: Scaling { alpha, beta, activation }, is_bare, .. } = self.ending;
        let (top, apart) = (gpu::thread_idx().x / (tile.columns / 4), threads / (tile.columns / 4));
        let first = c.index(corner.batch, corner.top + top, corner.left + column) / 4;
        let step = apart * (c.row / 4);
        if is_bare && rows == tile.rows {
            return with_kind!(c.kind, T => {
                let (to, mut index) = (self.c.cast::<Vector<T, 4>>(), first);
                for pass in 0..tile.rows / apart {
                    gpu::unroll_by::<4>();
                    store(to, index, narrow::<T>(*tile.quad(top + pass * apart, column)));
                    index += step;
                }
            });
        }

        let bias: [f32; 4] = from_fn(|lane| self.bias_at(0, corner.left + column + lane));
        for pass in 0..rows.saturating_sub(top).div_ceil(apart) {
            gpu::unroll_by::<1>();
            let (sums, index) = (tile.quad(top + pass * apart, column), first + pass * step);
            let mut values: [f32; 4] = from_fn(|lane| alpha.mul_add(sums[lane], bias[lane]));
            if beta != 0.0 {
                values = with_kind!(c.kind, T => {
                    let old = load(self.c.cast::<Vector<T, 4>>(), index);
                    from_fn(|lane| beta.mul_add(old[lane].widen(), values[lane]))
                });
            }
            let values = activation.apply_to_each(values);
            with_kind!(c.kind, T => store(self.c.cast(), index, narrow::<T>(values)));
        }
    }
}

/// The host has checked the shapes. A test that could panic would have the compiler copy each loop, and would put the
/// lengths of all three types into the condition of the fast entry.
pub fn store<T: Pod>(to: Scatter<'_, T>, index: usize, value: T) {
    if index < to.len() {
        to.store(index, value);
    }
}

pub fn load<T: Pod>(from: Scatter<'_, T>, index: usize) -> T {
    if index < from.len() { from.load(index) } else { T::zeroed() }
}
