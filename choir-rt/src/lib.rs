//! Write GPU kernels in Rust, and launch them safely.

pub mod gpu;
mod kernel;

pub use kernel::{DeviceCopy, Lanes, Out, Scatter, Shared, Vector, layout};

/// What the macros expand to. It is no part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::kernel::glue::*;
}
