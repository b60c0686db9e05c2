//! One kernel on ndarray's arrays: on copies in the device's memory, and on strided parts where they lie.

use choir_rt::layout::Dims;
use choir_rt::ndarray::{Array2, array, s};
use choir_rt::prelude::*;
use choir_rt::{Result, Tensor};

/// The sum of each row up to and with each element.
#[kernel]
fn running_sums(x: Tensor<i32, 2>, sums: Out<i32, Dims<2>>) {
    for ([row, column], sum) in sums {
        *sum = (0..column + 1).map(|before| x[[row, before]]).sum();
    }
}

fn main() -> Result<()> {
    let dev = Device::best()?;
    let kernel = include_kernel!(running_sums);
    let x = array![[1, 2, 3], [4, 5, 6]];

    // The upload keeps the transpose's strides, so nothing is rearranged.
    let columns = dev.upload_array(&x.t())?;
    let mut sums = dev.zeros(x.len())?.into_array(columns.shape())?;
    kernel.launch(&dev, columns.memref()?, sums.memref_mut()?)?;
    println!("down the columns:\n{}", sums.to_ndarray()?.t());

    // With no copy at all, into every other column of a wider array.
    let mut wide = Array2::zeros((2, 6));
    dev.scope(|host| {
        kernel.launch(&dev, host.wrap_array(x.view())?, host.wrap_array_mut(wide.slice_mut(s![.., ..;2]))?)
    })?;
    println!("along the rows:\n{wide}");
    Ok(())
}
