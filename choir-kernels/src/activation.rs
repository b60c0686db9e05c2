//! Activation functions.

use crate::check::{require, same_length};
use crate::float::{Float, with_float};
use choir_rt::gpu::{fast, math};
use choir_rt::layout::Grid;
use choir_rt::prelude::*;
use choir_rt::{Queue, Result, Shaped, ShapedMut};
use core::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use half::{bf16, f16};

/// Below this each function here rounds to zero. Saying so keeps negative infinity from giving a NaN.
const VANISHING: f32 = -128.0;

fn or_vanished(x: f32, result: f32) -> f32 {
    if x < VANISHING { -0.0 } else { result }
}

pub fn silu(x: f32) -> f32 {
    or_vanished(x, fast::div(x, 1.0 + fast::exp(-x)))
}

pub fn gelu_exact(x: f32) -> f32 {
    or_vanished(x, 0.5 * x * (1.0 + math::erff(x * FRAC_1_SQRT_2)))
}

pub fn gelu_tanh(x: f32) -> f32 {
    // `(1 + tanh(u)) / 2` is the logistic function of `2u`, in which nothing cancels.
    let doubled = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * x * (1.0 + 0.044715 * x * x);
    or_vanished(x, fast::div(x, 1.0 + fast::exp(-doubled)))
}

/// The two forms of GELU that models are trained with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, DeviceCopy)]
pub enum Gelu {
    /// `x/2 × (1 + erf(x/√2))`, as in BERT.
    Exact,
    /// `x/2 × (1 + tanh(√(2/π) × (x + 0.044715 x³)))`, as in GPT-2 and Gemma.
    Tanh,
}

impl Gelu {
    fn of<T: Float>(self, x: T) -> T {
        T::narrow(match self {
            Self::Exact => gelu_exact(x.widen()),
            Self::Tanh => gelu_tanh(x.widen()),
        })
    }
}

/// The GELU of each element. Both views have one length.
///
/// Negative infinity gives zero, and a NaN stays one.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut output = dev.zeros(1)?;
/// choir_kernels::gelu(&dev, choir_kernels::Gelu::Exact, &dev.upload(&[1.0f32])?, &mut output)?;
/// assert!((output.to_vec()?[0] - 0.841345).abs() < 1e-5);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn gelu<T: Float>(on: impl Queue, form: Gelu, input: &View<T>, output: &mut View<T>) -> Result<()> {
    same_length("gelu", input.len(), output.len())?;
    with_float!(T as E => include_kernel!(gelu::<E>).launch(on, form, input.cast()?, output.cast_mut()?))
}

#[kernel(instances(<f32>, <f16>, <bf16>))]
fn gelu<T: Float>(form: Gelu, input: &[T], output: Out<T>) {
    for (i, output) in output {
        *output = form.of(input[i]);
    }
}

/// Replaces each element by its [`gelu`].
pub fn gelu_in_place<T: Float>(on: impl Queue, form: Gelu, values: &mut View<T>) -> Result<()> {
    with_float!(T as E => include_kernel!(gelu_in_place::<E>).launch(on, form, values.cast_mut()?))
}

#[kernel(instances(<f32>, <f16>, <bf16>))]
fn gelu_in_place<T: Float>(form: Gelu, values: Out<T>) {
    for (_, value) in values {
        *value = form.of(*value);
    }
}

/// `output = gate * sigmoid(gate) * up`, the gated activation of Llama and its like. All have one length.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (gate, up, mut output) = (dev.upload(&[1.0f32])?, dev.upload(&[2.0])?, dev.zeros(1)?);
/// choir_kernels::swiglu(&dev, &gate, &up, &mut output)?;
/// assert!((output.to_vec()?[0] - 1.4621).abs() < 1e-3);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn swiglu<T: Float>(on: impl Queue, gate: &View<T>, up: &View<T>, output: &mut View<T>) -> Result<()> {
    let lengths = [gate.len(), up.len(), output.len()];
    require(lengths == [gate.len(); 3], "swiglu", format_args!("gate, up and output differ in length: {lengths:?}"))?;
    with_float!(T as E => include_kernel!(swiglu::<E>).launch(on, gate.cast()?, up.cast()?, output.cast_mut()?))
}

#[kernel(instances(<f32>, <f16>, <bf16>))]
fn swiglu<T: Float>(gate: &[T], up: &[T], output: Out<T>) {
    for (i, output) in output {
        let (gate, up) = (gate[i].widen(), up[i].widen());
        *output = T::narrow(silu(gate) * up);
    }
}

/// [`swiglu`] on the result of one product: each row of `input` is a row's gates, and then as many of `up`.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (input, mut output) = (dev.upload(&[0.0f32, 1.0, 5.0, 2.0])?, dev.zeros(2)?);
/// choir_kernels::swiglu_packed(&dev, input.shaped(1, 4)?, output.shaped_mut(1, 2)?)?;
/// assert!((output.to_vec()?[1] - 1.4621).abs() < 1e-3);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn swiglu_packed<T: Float>(on: impl Queue, input: Shaped<'_, T>, output: ShapedMut<'_, T>) -> Result<()> {
    let found = (input.rows(), input.columns());
    let shape @ (rows, columns) = (output.rows(), output.columns());
    let reason = format_args!("the input's shape is {found:?}, which is not twice as wide as the output's {shape:?}");
    require(found.0 == rows && Some(found.1) == columns.checked_mul(2), "swiglu_packed", reason)?;
    let output = output.into_view();
    with_float!(T as E => {
        include_kernel!(swiglu_packed::<E>).launch(on, input.view().cast()?, output.cast_mut()?.shaped_mut(rows, columns)?)
    })
}

#[kernel(instances(<f32>, <f16>, <bf16>))]
fn swiglu_packed<T: Float>(input: &[T], output: Out<T, Grid>) {
    let columns = output.columns();
    for ((row, column), output) in output {
        let at = 2 * row * columns + column;
        *output = T::narrow(silu(input[at].widen()) * input[at + columns].widen());
    }
}
