//! Lowers kernels from LLVM IR to PTX, HSACO and CPU objects. It knows nothing of cargo, and nothing of MLIR.
//!
//! This crate is internal to choir, and its API may change in any release.

mod analysis;
mod backend;
pub mod check;
mod error;
pub mod ir;
pub mod names;
pub mod operations;
mod optimise;
pub mod rust;
mod steps;
mod support;
pub mod symbols;
mod system;
mod unit;
mod wrappers;

pub use backend::{CodeFormat, Machine, Optimised, Prepared, Tools, emit, families, finish, prepare};
pub use error::{Diagnostic, DiagnosticKind, Error, Frame, Note, Result, Severity};
pub use optimise::math_calls::is_supported as is_library_function;
pub use optimise::version_loops::ProvedChecks;
pub use symbols::SHARED;
pub use system::System;
pub use unit::{Emitted, Unit};

/// The stack that a thread needs to compile: LLVM recurses deeply, and counts on that of a main thread.
pub const STACK_BYTES: usize = 8 << 20;

#[cfg(test)]
choir_llvm::link!();
