//! Fused element-wise operations. The compiler widens their accesses when the views are aligned.

use crate::check::{require, same_length};
use crate::float::{Float, with_float};
use choir_rt::prelude::*;
use choir_rt::{Queue, Result};
use half::{bf16, f16};

/// `y = a * x + b * y`. Both have one length. If `b` is zero, `y` is not read, so its NaNs do not last.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let (x, mut y) = (dev.upload(&[1.0f32, 2.0])?, dev.upload(&[10.0, 20.0])?);
/// choir_kernels::axpby(&dev, 2.0, &x, 0.5, &mut y)?;
/// assert_eq!(y.to_vec()?, [7.0, 14.0]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn axpby<T: Float>(on: impl Queue, a: f32, x: &View<T>, b: f32, y: &mut View<T>) -> Result<()> {
    require(x.len() == y.len(), "axpby", format_args!("x has {} elements, but y has {}", x.len(), y.len()))?;
    if b == 0.0 {
        return with_float!(T as E => include_kernel!(scale::<E, E>).launch(on, a, x.cast()?, y.cast_mut()?));
    }
    with_float!(T as E => include_kernel!(axpby::<E>).launch(on, a, x.cast()?, b, y.cast_mut()?))
}

#[kernel(instances(<f32>, <f16>, <bf16>))]
fn axpby<T: Float>(a: f32, x: &[T], b: f32, y: Out<T>) {
    for (i, y) in y {
        *y = T::narrow(a * x[i].widen() + b * y.widen());
    }
}

/// Converts each element to the nearest of another float type, with ties to even. Both views have one length.
///
/// What is too large becomes an infinity, and a NaN stays one.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut halves = dev.zeros::<half::f16>(2)?;
/// choir_kernels::cast(&dev, &dev.upload(&[1.0f32, 1e9])?, &mut halves)?;
/// assert_eq!(halves.to_vec()?, [half::f16::ONE, half::f16::INFINITY]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn cast<S: Float, T: Float>(on: impl Queue, input: &View<S>, output: &mut View<T>) -> Result<()> {
    same_length("cast", input.len(), output.len())?;
    with_float!(S as D => with_float!(T as E => {
        include_kernel!(scale::<D, E>).launch(on, 1.0, input.cast()?, output.cast_mut()?)
    }))
}

#[kernel(instances(
    <f32, f32>, <f32, f16>, <f32, bf16>, <f16, f32>, <f16, f16>, <f16, bf16>, <bf16, f32>, <bf16, f16>, <bf16, bf16>
))]
fn scale<S: Float, T: Float>(factor: f32, input: &[S], output: Out<T>) {
    for (i, output) in output {
        *output = T::narrow(factor * input[i].widen());
    }
}

/// Adds `step` to each counter, which wraps. In a graph, it moves positions and lengths on for the next replay.
///
/// ```
/// # let dev = choir_rt::Device::open("cpu")?;
/// let mut positions = dev.upload(&[4, 9])?;
/// choir_kernels::advance(&dev, &mut positions, 1)?;
/// assert_eq!(positions.to_vec()?, [5, 10]);
/// # Ok::<(), choir_rt::Error>(())
/// ```
pub fn advance(on: impl Queue, counters: &mut View<u32>, step: u32) -> Result<()> {
    include_kernel!(advance).launch(on, step, counters)
}

#[kernel]
fn advance(step: u32, counters: Out<u32>) {
    for (_, counter) in counters {
        *counter = counter.wrapping_add(step);
    }
}
