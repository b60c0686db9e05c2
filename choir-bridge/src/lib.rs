//! Gives a build script the compilers. Rust kernels are read, and every `Unit` is compiled, by rustc's own LLVM.
//!
//! Without MLIR that LLVM is linked into the script. MLIR brings another, and two LLVMs cannot share a process, so
//! rustc's then runs in servers. Bitcode goes only from MLIR's LLVM to rustc's, which is never the older one.
//!
//! This crate is internal to choir, and its API may change in any release.

#[cfg(feature = "mlir")]
mod client;
#[cfg(feature = "mlir")]
mod protocol;

#[cfg(feature = "mlir")]
pub use choir_mlir as mlir;
#[cfg(feature = "mlir")]
pub use client::{finish, prepare, read};

#[cfg(not(feature = "mlir"))]
pub use choir_compiler::{finish, prepare, rust::read};
#[cfg(not(feature = "mlir"))]
choir_llvm::link!();
