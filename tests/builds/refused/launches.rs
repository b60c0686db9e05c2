use choir_rt::layout::Grid;
use choir_rt::prelude::*;

#[kernel]
fn scale(by: f32, x: &[f32], y: Out<f32>) {
    for (i, y) in y {
        *y = by * x[i];
    }
}

#[kernel]
fn paint(_image: Out<f32, Grid>) {}

#[kernel(instances(<f32>))]
fn clear<T>(_values: Out<T>) {}

fn wrong_types(dev: &Device, x: &Buffer<f32>, y: &mut Buffer<f32>, doubles: &mut Buffer<f64>) {
    let _ = include_kernel!(scale).launch(dev, x, y);
    let _ = include_kernel!(scale).launch(dev, 2.0, &[1.0f32], y);
    let _ = include_kernel!(scale).launch(dev, 2.0, x, doubles);
    let _ = include_kernel!(scale).launch(dev, 2.0, x, x);
    let _ = include_kernel!(scale).launch(x, 2.0, x, y);
    let _ = include_kernel!(scale).grid(2u32);
    let _ = include_kernel!(paint).launch(dev, y);
    let _ = include_kernel!(clear::<f64>);
}

fn input_is_the_output(dev: &Device, mut y: Buffer<f32>) {
    let _ = include_kernel!(scale).launch(dev, 2.0, &y, &mut y);
}

#[kernel]
unsafe fn unchecked(values: Scatter<f32>) {
    unsafe { values.store_unchecked(0, 1.0) };
}

fn unsafe_kernel(dev: &Device, y: &mut Buffer<f32>) {
    let _ = include_kernel!(unchecked).grid(1).launch(dev, y);
}

fn main() {}
