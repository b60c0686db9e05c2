//! Makes results of a warp's 16 rows of sums. The tensor cores wait meanwhile, so the usual cases stay in registers.

use crate::float::{Element, Kind, with_kind};
use crate::hopper::{Outbox, PANEL};
use crate::matmul::epilogue::{Output, load, store};
use crate::matmul::plan::{Corner, Ending, Scaling};
use bytemuck::try_cast_slice;
use choir_rt::gpu::hopper::TensorMap;
use choir_rt::gpu::mma::{Accumulator, positions};
use choir_rt::gpu::warp;
use choir_rt::prelude::*;
use choir_rt::{Lanes, Vector};
use core::array::from_fn;
use half::{bf16, f16};

/// A lane's values in a panel. They are in pairs of neighbours, by turns in an upper row and in a lower.
const VALUES: usize = PANEL / 2;
/// The bias of every 32nd column, from the lane's own, for the widest tile.
pub type Biases = [f32; 8];

pub struct Writer<'a> {
    pub output: Output<'a>,
    pub map: Option<&'a TensorMap<u16, 3>>,
    pub outbox: Outbox<'a>,
    /// m and n.
    pub sizes: [usize; 2],
}

impl Writer<'_> {
    /// Whether each lane can make the results of its own sums.
    fn is_in_pairs(&self) -> bool {
        let Ending { c, bias, has_bias, .. } = self.output.ending;
        let can_store = self.map.is_some() || c.kind == Kind::F32 && c.is_in_quads && c.is_row_major();
        can_store && (!has_bias || bias.row == 0)
    }

    /// Loads the biases of a tile, which then have the whole product's time to arrive.
    pub fn start<const N: usize>(&self, corner: Corner) -> Biases {
        let Output { ending, bias, .. } = self.output;
        if !ending.has_bias {
            return [-0.0; 8];
        }
        with_kind!(ending.bias.kind, T => {
            let all = try_cast_slice::<u16, T>(bias).unwrap_or_default();
            let own = all.get(corner.left + warp::lane()..).unwrap_or_default();
            from_fn(|run| if run < N / 4 && 32 * run < own.len() { own[32 * run].widen() } else { 0.0 })
        })
    }

    /// # Safety
    /// The whole warp calls it. The map describes `c`, with a panel of 16 rows as its tile.
    pub unsafe fn write<const N: usize>(&mut self, sums: &[Accumulator; N], biases: Biases, corner: Corner) {
        if corner.top >= self.sizes[0] {
            return;
        }
        if self.output.ending.is_bare && self.map.is_some() {
            // SAFETY: the caller's promise.
            return unsafe { self.send(sums, corner) };
        }
        // One copy of the code serves all panels, so each moves up to the same registers in its turn.
        let (mut sums, mut biases) = (*sums, biases);
        for panel in 0..8 * N / PANEL {
            gpu::unroll_by::<1>();
            let corner = Corner { left: corner.left + panel * PANEL, ..corner };
            // SAFETY: the caller's promise.
            unsafe { self.write_panel(from_fn(|at| sums[at / 4].0[at % 4]), [biases[0], biases[1]], corner) };
            for at in 0..N - PANEL / 8 {
                gpu::unroll();
                sums[at] = sums[at + PANEL / 8];
            }
            biases = from_fn(|run| biases.get(run + 2).copied().unwrap_or(0.0));
        }
    }

    /// # Safety
    /// As for [`Self::write`].
    unsafe fn write_panel(&mut self, sums: [f32; VALUES], bias: [f32; 2], corner: Corner) {
        if !self.is_in_pairs() {
            return self.write_singly(sums, corner);
        }
        let results = self.finish(sums, bias, corner);
        if self.map.is_some() {
            let results: [Accumulator; PANEL / 8] =
                from_fn(|at| Accumulator(from_fn(|within| results[4 * at + within])));
            // SAFETY: the caller's promise.
            unsafe { self.send(&results, corner) };
        } else if let Some(rows) = self.rows::<f32>(corner) {
            for pair in 0..VALUES / 2 {
                gpu::unroll();
                store(rows[pair % 2], pair / 2 * 4, Vector::new([results[2 * pair], results[2 * pair + 1]]));
            }
        }
    }

    /// What `c` has of this lane's two rows of a panel, from its first pair on. Every fourth pair is the lane's.
    fn rows<T: Element>(&self, corner: Corner) -> Option<[Scatter<'_, Vector<T, 2>>; 2]>
    where
        [T; 2]: Lanes,
    {
        let ([m, n], c, (row, column)) = (self.sizes, self.output.ending.c, positions()[0]);
        let (pairs, left) = (self.output.cells::<Vector<T, 2>>()?, corner.left + column);
        Some([corner.top + row, corner.top + row + 8].map(|row| {
            let start = ((corner.batch * c.batch + row * c.row + left) / 2).min(pairs.len());
            let count = if row < m { n.saturating_sub(left) / 2 } else { 0 };
            let rest = pairs.slice(start..pairs.len());
            rest.slice(0..count.min(rest.len()))
        }))
    }

    fn finish(&self, sums: [f32; VALUES], bias: [f32; 2], corner: Corner) -> [f32; VALUES] {
        let Ending { c, scaling: Scaling { alpha, beta, activation }, .. } = self.output.ending;
        let own_column = positions()[0].1;
        let biases: [f32; VALUES / 2] = from_fn(|at| warp::shuffle(bias[at / 8], at / 2 % 4 * 8 + own_column + at % 2));
        let mut values: [f32; VALUES] = from_fn(|at| alpha.mul_add(sums[at], biases[at / 4 * 2 + at % 2]));
        if beta != 0.0 {
            values = with_kind!(c.kind, T => self.add_old::<T>(values, beta, corner));
        }
        activation.apply_to_each(values)
    }

    fn add_old<T: Element>(&self, values: [f32; VALUES], beta: f32, corner: Corner) -> [f32; VALUES]
    where
        [T; 2]: Lanes,
    {
        let Some(rows) = self.rows::<T>(corner) else { return values };
        let pairs: [Vector<T, 2>; VALUES / 2] = from_fn(|pair| load(rows[pair % 2], pair / 2 * 4));
        from_fn(|at| beta.mul_add(pairs[at / 2][at % 2].widen(), values[at]))
    }

    /// # Safety
    /// As for [`Self::write`].
    unsafe fn send(&mut self, results: &[Accumulator], corner: Corner) {
        let Some(map) = self.map else { return };
        let [batch, top, left] = [corner.batch, corner.top, corner.left].map(|at| at as i32);
        // SAFETY: the caller's promise.
        unsafe {
            if self.output.ending.c.kind == Kind::Bf16 {
                self.outbox.send::<bf16>(results, |panel, column| map.store(panel.cast(), [batch, top, left + column]));
            } else {
                self.outbox.send::<f16>(results, |panel, column| map.store(panel.cast(), [batch, top, left + column]));
            }
        }
    }

    /// For any strides. The sums go through the outbox, which no tensor store is then using.
    fn write_singly(&self, sums: [f32; VALUES], corner: Corner) {
        let ([m, n], c, panel) = (self.sizes, self.output.ending.c, self.outbox.memory.cast::<f32>());
        let index = |row: usize, column: usize| {
            let (at, lane) = (column / 8 * 4 + row / 8 * 2 + column % 2, row % 8 * 4 + column % 8 / 2);
            (32 * at + lane) % (32 * VALUES)
        };
        warp::sync();
        for (at, &sum) in sums.iter().enumerate() {
            gpu::unroll();
            panel.store(32 * at + warp::lane(), sum);
        }
        warp::sync();
        for pass in 0..VALUES {
            gpu::unroll_by::<1>();
            let at = 32 * pass + warp::lane();
            let (row, column) =
                if c.row == 1 && !c.is_row_major() { (at % 16, at / 16) } else { (at / PANEL, at % PANEL) };
            if corner.top + row < m && corner.left + column < n {
                self.output.write(corner.batch, corner.top + row, corner.left + column, panel.load(index(row, column)));
            }
        }
    }
}
