//! Checks of arguments, with errors that name the function.

use choir_rt::{Error, ErrorKind, Result, Shaped, ShapedMut};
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
