use choir_rt::layout::{Dims, Rows};
use choir_rt::{Tensor, prelude::*};

#[kernel]
fn too_few_indices(x: Tensor<f32, 3>, y: Out<f32, Dims<2>>) {
    for (index, y) in y {
        *y = x[index];
    }
}

#[kernel]
fn written(x: Tensor<f32, 1>) {
    x[[0]] = 1.0;
}

#[kernel]
fn two_ranks(a: Out<f32, Dims<2>>, b: Out<f32, Dims<3>>) {
    let _ = a.zip(b);
}

#[kernel]
fn no_rank(_y: Out<f32, Dims>) {}

#[kernel]
fn too_many_axes(_x: Tensor<f32, 33>) {}

// A later walk gives the same elements again.
#[kernel]
fn kept_from_a_walk(y: Out<f32, Rows>) {
    for (_, mut row) in y {
        let kept = row.iter().last();
        row.iter_mut().for_each(|(_, y)| *y += kept.unwrap().1);
    }
}

#[kernel]
fn copy(_x: Tensor<f32, 2>, _y: Out<f32, Dims<2>>) {}

fn launches(dev: &Device, x: &Buffer<f32>, y: &mut Buffer<f32>) -> choir_rt::Result<()> {
    include_kernel!(copy).launch(dev, x, y.memref_mut([2, 3])?)?;
    include_kernel!(copy).launch(dev, x.memref([1, 2, 3])?, y.memref_mut([2, 3])?)?;
    include_kernel!(copy).launch(dev, x.memref([2, 3])?, y.memref([2, 3])?)
}

fn in_place(dev: &Device, y: &mut Buffer<f32>) -> choir_rt::Result<()> {
    include_kernel!(copy).launch(dev, y.memref([2, 2])?.transpose(), y.memref_mut([2, 2])?)
}

fn main() {}
