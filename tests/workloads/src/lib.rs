//! Whole programs, on the device that `CHOIR_DEVICE` names. Their kernels stay as a newcomer would write them, untuned.

#![cfg(any(test, choir_device))]

mod bvh;
mod cg;
mod fft;
mod kmeans;
mod lookback;
mod stencil3d;

/// Numbers from 0 to 1.
#[cfg(test)]
fn floats(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.f32()).collect()
}
