//! Softmax, with the peak and the total found in one pass.

use crate::float::{Float, Pack, with_float};
use crate::row::{self, Rows};
use crate::team::{Division, THREADS, Team};
use crate::worker::is_cpu;
use choir_rt::gpu::fast;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result, Shaped, ShapedMut};
use half::{bf16, f16};

/// The peak starts finite, so that a masked element never meets `inf - inf`.
const LOWEST_PEAK: f32 = f32::MIN;

/// The softmax of each row. `output` has the shape of `input`.
///
/// Negative infinity masks an element. A row with a NaN, a positive infinity or nothing unmasked gives NaNs.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (scores, mut weights) = (dev.upload(&[3.0, 3.0, f32::NEG_INFINITY])?, dev.zeros(3)?);
/// choir_kernels::softmax(&dev, scores.shaped(1, 3)?, weights.shaped_mut(1, 3)?)?;
/// assert_eq!(weights.to_vec()?, [0.5, 0.5, 0.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn softmax<T: Float>(on: impl Queue, input: Shaped<'_, T>, output: ShapedMut<'_, T>) -> Result<()> {
    launch(on, Rows::apart("softmax", input, output)?)
}

/// Replaces each row by its [`softmax`].
pub fn softmax_in_place<T: Float>(on: impl Queue, rows: ShapedMut<'_, T>) -> Result<()> {
    launch(on, Rows::in_place(rows)?)
}

fn launch<T: Float>(on: impl Queue, rows: Rows<'_, T>) -> Result<()> {
    with_float!(T as E => if is_cpu(&on) {
        let kernel = include_kernel!(softmax_runs::<E>).grid(rows.runs());
        kernel.launch(on, rows.count(), rows.columns, rows.input.cast()?, rows.output.cast_mut()?)
    } else {
        let Division { blocks, log_size } = rows.teams();
        let kernel = include_kernel!(softmax::<E>).grid(blocks);
        kernel.launch(on, log_size, rows.columns, rows.input.cast()?, rows.output.cast_mut()?)
    })
}

/// Without `min_blocks`, `ptxas` spills on sm_75 to fit a third block.
#[kernel(block = THREADS, min_blocks = 2, targets(nvidia, amd), instances(<f32>, <f16>, <bf16>))]
fn softmax<T: Float>(log_size: u32, columns: usize, input: &[T], output: Scatter<T>) {
    let Some(team) = Team::join(log_size) else { return };
    if T::Wide::suits(input.as_ptr(), columns) & T::Wide::suits(output.as_ptr(), columns) {
        softmax_row::<T::Wide>(team, row::gpu::Row::new(team, columns, input, output));
    } else {
        softmax_row::<[T; 1]>(team, row::gpu::Row::new(team, columns, input, output));
    }
}

fn softmax_row<P: Pack>(team: Team, mut row: row::gpu::Row<'_, P>) {
    let (mut peak, mut total) = (LOWEST_PEAK, 0.0);
    row.read(f32::NEG_INFINITY, |batch| {
        let [a, b, c, d] = batch.map(|pack| pack.fold(|x| x, f32::max));
        let higher = peak.max(a.max(b).max(c.max(d)));
        let [a, b, c, d] = batch.map(|pack| pack.fold(|x| fast::exp(x - higher), |a, b| a + b));
        (peak, total) = (higher, total * fast::exp(peak - higher) + ((a + b) + (c + d)));
    });
    let highest = team.reduce(peak, f32::max);
    let scale = fast::recip(team.reduce(total * fast::exp(peak - highest), |a, b| a + b));
    row.rewrite(|pack, _| P::from_fn(|lane| fast::exp(pack.get(lane) - highest) * scale));
}

#[kernel(block = 1, targets(cpu), instances(<f32>, <f16>, <bf16>))]
fn softmax_runs<T: Float>(rows: usize, columns: usize, input: &[T], output: Scatter<T>) {
    row::cpu::for_rows(rows, columns, input, output, |row| {
        let (mut peak, mut total) = (LOWEST_PEAK, 0.0);
        for columns in row.pieces() {
            let piece = row.load(columns, f32::NEG_INFINITY);
            let higher = piece.peak(peak);
            piece.update(|x| fast::exp(x - higher));
            (peak, total) = (higher, total * fast::exp(peak - higher) + piece.sum(|x| x));
        }
        let scale = 1.0 / total;
        if row.is_short() {
            return row.store(0..columns, row::cpu::Piece::held(columns), |x, _| x * scale);
        }
        for columns in row.pieces().rev() {
            row.store(columns.clone(), row.load(columns, 0.0), |x, _| fast::exp(x - peak) * scale);
        }
    });
}
