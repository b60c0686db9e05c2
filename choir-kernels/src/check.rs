//! Checks of arguments, with errors that name the function.

use choir_rt::{Error, ErrorKind, MemRefMut, Result, Shaped, ShapedMut};
use std::fmt::Arguments;

/// Fails unless `holds`. Call it as `require(a == b, "softmax", format_args!("…"))?`.
pub fn require(holds: bool, function: &str, reason: Arguments<'_>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::InvalidArgument, format_args!("{function}: {reason}"))) }
}

/// Fails unless `output` has the rows and columns of `input`.
pub fn same_shape<T>(function: &str, input: Shaped<'_, T>, output: &ShapedMut<'_, T>) -> Result<()> {
    let (input, output) = ((input.rows(), input.columns()), (output.rows(), output.columns()));
    require(input == output, function, format_args!("the input's shape is {input:?}, but the output's is {output:?}"))
}

/// Fails unless the input and the output have as many elements.
pub fn same_length(function: &str, input: usize, output: usize) -> Result<()> {
    require(input == output, function, format_args!("the input has {input} elements, but the output has {output}"))
}

/// Fails if the strides of the output `name` may give two of its elements the same place.
pub fn no_overlap<T, const RANK: usize>(function: &str, name: &str, output: &MemRefMut<'_, T, RANK>) -> Result<()> {
    let (shape, strides) = (output.shape(), output.strides());
    let mut axes: [usize; RANK] = std::array::from_fn(|axis| axis);
    axes.sort_by_key(|&axis| strides[axis]);
    let mut long_axes = axes.into_iter().filter(|&axis| shape[axis] > 1);
    let widen = |span: usize, axis: usize| (strides[axis] >= span).then(|| span + (shape[axis] - 1) * strides[axis]);
    let is_apart = shape.contains(&0) || long_axes.try_fold(1, widen).is_some();
    require(is_apart, function, format_args!("{name} overlaps itself: it is {shape:?}, with the strides {strides:?}"))
}
