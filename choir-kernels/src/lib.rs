//! Tuned kernels, each behind a plain function that runs on any [`Device`](choir_rt::Device).
//!
//! Every function takes a device, a stream or a graph recorder first, accepts any size and any view, and returns
//! once the work is queued. Matrices are row-major.

#![warn(missing_docs)]

mod activation;
mod attention;
mod check;
mod closures;
mod elementwise;
mod embedding;
mod float;
mod histogram;
mod lanes;
mod method;
mod normalise;
mod ranking;
mod reduce;
mod rope;
mod row;
mod sample;
mod scan;
mod softmax;
mod sort;
mod stencil;
mod team;
mod top_k;
mod transpose;
mod word;
mod worker;

pub use activation::{Gelu, gelu, gelu_in_place, swiglu, swiglu_packed};
pub use closures::{map, map_in_place, map_reduce, reduce, zip_map};
pub use elementwise::{advance, axpby, cast};
pub use embedding::{embedding, scatter_rows};
pub use float::Float;
pub use histogram::histogram;
pub use normalise::{layer_norm, layer_norm_in_place, rms_norm, rms_norm_in_place, rms_norm_mixed};
pub use reduce::{argmax, sum};
pub use rope::{Pairing, rope, rope_heads};
pub use sample::{Sampling, sample};
pub use scan::{exclusive_scan, inclusive_scan};
pub use softmax::{softmax, softmax_in_place};
pub use sort::{sort, sort_pairs};
pub use stencil::stencil;
pub use top_k::top_k;
pub use transpose::transpose;
pub use word::Word;
mod hopper;
mod matmul;
mod matvec;
mod staging;
mod tile;
mod tuner;
#[doc(hidden)]
pub mod tuning;

pub use attention::{Attention, CachedAttention, append, attention};
pub use matmul::{Activation, Factor, Matmul, MatmulElement, Target, matmul};
pub use matvec::matvec_int4;
pub use tuner::Tuner;
