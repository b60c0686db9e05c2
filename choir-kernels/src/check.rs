//! Checks of arguments, with errors that name the function.

use choir_rt::{Error, ErrorKind, Result};
use std::fmt::Arguments;

/// Fails unless `holds`. Call it as `require(a == b, "softmax", format_args!("…"))?`.
pub fn require(holds: bool, function: &str, reason: Arguments<'_>) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::InvalidArgument, format_args!("{function}: {reason}"))) }
}
