//! Tuned kernels, each behind a plain function that runs on any [`Device`](choir_rt::Device).
//!
//! Every function takes a device, a stream or a graph recorder first, accepts any size and any view, and returns
//! once the work is queued. Matrices are row-major.

#![warn(missing_docs)]

mod attention;
mod check;
mod elementwise;
mod float;
mod histogram;
mod method;
mod normalise;
mod reduce;
mod rope;
mod scan;
mod sort;
mod stencil;
mod team;
mod transpose;
mod word;

pub use elementwise::{axpby, swiglu};
pub use float::Float;
pub use histogram::histogram;
pub use normalise::{rms_norm, softmax};
pub use reduce::{argmax, sum};
pub use rope::rope;
pub use scan::{exclusive_scan, inclusive_scan};
pub use sort::{sort, sort_pairs};
pub use stencil::stencil;
pub use transpose::transpose;
pub use word::Word;
mod hopper;
mod matmul;
mod matvec;
mod staging;
mod tile;
#[doc(hidden)]
pub mod tuning;

pub use attention::{Attention, attention};
pub use matmul::{MatmulElement, matmul};
pub use matvec::matvec_int4;
