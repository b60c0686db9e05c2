//! Tuned kernels, each behind a plain function that runs on any [`Device`](choir_rt::Device).
//!
//! Every function takes a device, a stream or a graph recorder first, accepts any size and any view, and returns
//! once the work is queued. Matrices are row-major.

#![warn(missing_docs)]

mod check;
