//! Runs the kernels in `kernels`, which are written with CUB, CUTLASS and Triton, on a CUDA device.
//!
//! What those compile to is known to be right on hardware, so the tests check the emulator with it. The benchmarks
//! compare the kernel library with it. `scripts/peers` and `scripts/cuda-tools` install the compilers.

mod driver;
mod nvcc;
mod tools;
mod triton;

pub use nvcc::{Cub, Cutlass, CutlassKernel};
pub use tools::Tools;
pub use triton::{TritonAttention, TritonProduct, TritonType, triton_add_product};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// C is `m` by `n`, and each of its elements is a sum of `k` products.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}
