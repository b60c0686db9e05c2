//! Makes results of a block's sums. Each step is a loop of its own over a short run, and so is vectorised.

use super::runs::{Memory, Run};
use crate::float::{Kind, with_kind};
use crate::matmul::plan::{Activation, Corner, Ending, Scaling};
use bytemuck::cast_slice;
use choir_rt::prelude::*;

const RUN: usize = 288;

/// A block's sums, whose rows start `pitch` apart.
#[derive(Clone, Copy)]
pub struct Sums<'a> {
    pub values: Shared<'a, f32>,
    pub rows: usize,
    pub columns: usize,
    pub pitch: usize,
}

pub fn finish(sums: Sums<'_>, corner: Corner, ending: Ending, bias: &[u16], c: Scatter<'_, u16>) {
    let Scaling { alpha, beta, activation } = ending.scaling;
    let c_start = ending.c.index(corner.batch, corner.top, corner.left);
    let bias_start = ending.bias.index(0, corner.top, corner.left);
    // The runs follow the order of `c`, since the sums are in the cache.
    let is_by_columns = ending.c.row == 1 && sums.rows > 1;
    let orient =
        |of_rows: usize, of_columns: usize| if is_by_columns { (of_columns, of_rows) } else { (of_rows, of_columns) };
    let (lines, line_len) = orient(sums.rows, sums.columns);

    let mut buffer = [0.0f32; RUN];
    for line in 0..lines {
        for first in (0..line_len).step_by(RUN) {
            let len = (line_len - first).min(RUN);
            let run = |start: usize, row_stride: usize, column_stride: usize| {
                let (apart, stride) = orient(row_stride, column_stride);
                Run { start: start + line * apart + first * stride, stride, len }
            };
            let in_c = run(c_start, ending.c.row, ending.c.column);

            let in_sums = run(0, sums.pitch, 1);
            if ending.is_bare && in_c.stride == 1 && matches!(ending.c.kind, Kind::F32) {
                in_sums.copy(sums.values, c.cast::<f32>().part(in_c.start, len));
                continue;
            }
            let values = &mut buffer[..len];
            in_sums.scale(sums.values, alpha, values);
            if beta != 0.0 {
                with_kind!(ending.c.kind, T => in_c.add(c.cast::<T>(), beta, values));
            }
            if ending.has_bias {
                let in_bias = run(bias_start, ending.bias.row, ending.bias.column);
                with_kind!(ending.bias.kind, T => in_bias.add(cast_slice::<u16, T>(bias), 1.0, values));
            }
            if !matches!(activation, Activation::Identity) {
                activate(activation, values);
            }
            with_kind!(ending.c.kind, T => in_c.write(c.cast::<T>(), values));
        }
    }
}

#[inline(never)]
fn activate(activation: Activation, values: &mut [f32]) {
    let mut apply = |function: Activation| values.iter_mut().for_each(|value| *value = function.apply(*value));
    match activation {
        Activation::Identity => {}
        Activation::Relu => apply(Activation::Relu),
        Activation::Gelu => apply(Activation::Gelu),
        Activation::GeluTanh => apply(Activation::GeluTanh),
        Activation::Silu => apply(Activation::Silu),
    }
}
