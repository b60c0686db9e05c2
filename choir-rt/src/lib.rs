//! Write GPU kernels in Rust, and launch them safely.
