//! The Snake activation, `x + sin²(αx) / α`, as one kernel in place of candle's five operations, with its gradient.

use choir_rt::Tensor;
use choir_rt::layout::Dims;
use choir_rt::prelude::*;

#[cfg(not(choir_device))]
mod operation;

/// Tensors of fewer axes get leading ones of size 1.
const RANK: usize = 4;

#[kernel]
fn snake(alpha: f32, x: Tensor<f32, RANK>, y: Out<f32, Dims<RANK>>) {
    for (index, y) in y {
        *y = x[index] + (alpha * x[index]).sin().powi(2) / alpha;
    }
}

#[kernel]
fn snake_slope(alpha: f32, x: Tensor<f32, RANK>, slope: Out<f32, Dims<RANK>>) {
    for (index, slope) in slope {
        *slope = 1.0 + (2.0 * alpha * x[index]).sin();
    }
}

#[cfg(not(choir_device))]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let snake = operation::Snake { dev: Device::open("cpu")?, alpha: 2.0 };
    let x = candle_core::Var::new(&[[-1.0f32, 0.0], [0.5, 2.0]], &candle_core::Device::Cpu)?;
    let y = x.t()?.apply_op1(snake)?;
    let gradients = y.sum_all()?.backward()?;
    println!("snake(xᵀ) =\n{y}\nits sum's gradient =\n{}", gradients.get(&x).ok_or("x has no gradient")?);
    Ok(())
}

#[cfg(choir_device)]
fn main() {}
