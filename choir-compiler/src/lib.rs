//! Lowers kernels to PTX, HSACO and CPU objects. It knows nothing of cargo.
//!
//! This crate is internal to choir, and its API may change in any release.

mod error;
mod support;

pub use error::{Diagnostic, Error, Frame, Result};
