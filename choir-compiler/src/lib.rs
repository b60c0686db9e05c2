//! Lowers kernels to PTX, HSACO and CPU objects. It knows nothing of cargo.
//!
//! This crate is internal to choir, and its API may change in any release.

mod dialects;
mod error;
#[cfg(test)]
mod file_check;
mod mlir;
mod ops;
mod passes;
mod support;

pub use error::{Diagnostic, Error, Frame, Result};
