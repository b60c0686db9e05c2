//! To and from `ndarray`.

use crate::support::fails;
use choir_rt::ErrorKind::InvalidArgument;
use choir_rt::ndarray::{Array2, ArrayView2, arr0, s};
use choir_rt::prelude::*;
use choir_rt::{MemRef, Result};
use choir_runtime_tests::add_matrix;

fn numbers(rows: usize, columns: usize) -> Array2<u32> {
    Array2::from_shape_fn((rows, columns), |(row, column)| (row * 100 + column) as u32)
}

/// Row-major, transposed, with gaps, one row that runs backwards, empty, and repeated.
fn forward_layouts<'a>(all: &'a Array2<u32>, row: &'a Array2<u32>) -> [ArrayView2<'a, u32>; 6] {
    let repeated = row.broadcast((3, row.ncols())).unwrap();
    [all.view(), all.t(), all.slice(s![1..;2, ..;3]), all.slice(s![2..3;-1, ..]), all.slice(s![..0, ..]), repeated]
}

#[test]
fn every_layout_is_uploaded_and_comes_back() -> Result<()> {
    let (dev, all, row) = (Device::best()?, numbers(5, 7), numbers(1, 4));
    for array in forward_layouts(&all, &row).into_iter().chain([all.slice(s![..;-1, ..;-1])]) {
        let uploaded = dev.upload_array(&array)?;
        assert_eq!(uploaded.to_ndarray()?, array.into_dyn());
        assert_eq!(uploaded.memref::<2>()?.transpose().to_ndarray()?, array.t());
    }
    let uploaded = dev.upload_array(&all.t())?;
    assert_eq!((uploaded.strides(), uploaded.to_ndarray()?.strides()), (&[1, 7][..], &[1, 7][..]));
    let column = uploaded.memref::<2>()?.row(3)?;
    assert_eq!(column.broadcast([2, 5])?.to_ndarray()?, all.column(3).broadcast((2, 5)).unwrap());
    assert_eq!(dev.upload_array(&arr0(3))?.memref::<0>()?.to_ndarray()?, arr0(3));
    fails(uploaded.memref::<1>(), InvalidArgument, &["has 2 axes"]);
    Ok(())
}

#[test]
fn kernels_take_arrays_where_they_lie() -> Result<()> {
    let (dev, all, row) = (Device::best()?, numbers(5, 7), numbers(1, 4));
    for x in forward_layouts(&all, &row) {
        let mut y = numbers(2 * x.ncols(), x.nrows());
        let mut expected = y.clone();
        expected.slice_mut(s![..;2, ..]).zip_mut_with(&x.t(), |y, x| *y += x);
        dev.scope(|host| {
            let wrapped = host.wrap_array(x)?;
            assert_eq!(wrapped.to_ndarray()?, x);
            assert!(x.is_empty() || wrapped.as_ndarray()?.as_ptr() == x.as_ptr());
            let y = host.wrap_array_mut(y.slice_mut(s![..;2, ..]).reversed_axes())?;
            include_kernel!(add_matrix).launch(&dev.stream()?, wrapped, y)
        })?;
        assert_eq!(y, expected);
    }
    let backwards = dev.scope(|host| host.wrap_array(all.slice(s![.., ..;-1])).map(drop));
    fails(backwards, InvalidArgument, &["axis 1", "backwards"]);
    Ok(())
}

#[test]
fn the_gaps_of_an_array_stay_their_owners() -> Result<()> {
    let (dev, mut all) = (Device::best()?, numbers(4, 3));
    let (even, mut odd) = all.multi_slice_mut((s![..;2, ..], s![1..;2, ..]));
    dev.scope(|host| {
        let mut even = host.wrap_array_mut(even)?;
        assert!(MemRef::from(&even).view().is_empty() && even.reborrow().into_view().is_empty());
        odd.fill(1);
        even.reborrow().into_ndarray()?.fill(2);
        even.row(0)?.into_view().fill(3)
    })?;
    assert_eq!(all, Array2::from_shape_fn((4, 3), |(row, _)| [3, 1, 2, 1][row]));
    Ok(())
}

#[test]
fn overlapping_axes_are_not_lent_for_writing() -> Result<()> {
    let mut values = Device::open("cpu")?.upload(&[1, 2, 3])?;
    assert_eq!(values.strided([2, 2], [1, 1])?.to_ndarray()?, choir_rt::ndarray::array![[1, 2], [2, 3]]);
    fails(values.strided_mut([2, 2], [1, 1])?.into_ndarray(), InvalidArgument, &["overlap"]);
    fails(values.into_strided_array(&[2, 2], &[2, 1]), InvalidArgument, &["only 3 elements"]);
    Ok(())
}
