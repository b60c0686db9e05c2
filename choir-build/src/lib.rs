//! Compiles choir kernels during cargo build.
