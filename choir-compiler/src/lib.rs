//! Lowers kernels to PTX, HSACO and CPU objects. It knows nothing of cargo.
//!
//! This crate is internal to choir, and its API may change in any release.

mod analysis;
mod dialects;
mod error;
#[cfg(test)]
mod file_check;
pub mod frontend;
mod ir;
mod mlir;
mod ops;
mod passes;
pub mod rust;
mod support;
mod symbols;
mod targets;

pub use error::{Diagnostic, Error, Frame, Result};
pub use passes::llvm::version_loops::ProvedChecks;
pub use targets::{Emitted, Optimised, Tools, Unit, emit};
