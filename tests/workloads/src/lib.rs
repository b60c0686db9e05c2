//! Whole programs, on the device that `CHOIR_DEVICE` names. Their kernels stay as a newcomer would write them, untuned.
//!
//! The benchmarks measure these kernels too. Their twins in CUDA C are in `bench/peers/cuda`.

pub mod bitonic;
pub mod bvh;
pub mod cg;
pub mod convolution;
pub mod fft;
pub mod gemv;
pub mod kmeans;
pub mod lattice_boltzmann;
pub mod lookback;
pub mod neighbours;
pub mod softmax;
pub mod stencil3d;

/// Numbers from 0 to 1.
#[cfg(test)]
fn floats(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.f32()).collect()
}
