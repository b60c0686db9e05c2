//! Whole programs, on the device that `CHOIR_DEVICE` names. Their kernels stay as a newcomer would write them, untuned.
//!
//! The benchmarks measure these kernels too. Their twins in CUDA C are in `bench/peers/cuda`.

pub mod binary_search;
pub mod bitonic;
pub mod black_scholes;
pub mod bvh;
pub mod cg;
pub mod convolution;
pub mod fft;
pub mod gemv;
pub mod kmeans;
pub mod lattice_boltzmann;
pub mod lookback;
pub mod neighbours;
pub mod pathfinder;
pub mod rms_norm;
pub mod sobel;
pub mod softmax;
pub mod stencil3d;
pub mod wave;

/// Numbers from 0 to 1.
#[cfg(test)]
fn floats(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.f32()).collect()
}

/// On a GPU, their launches meet the conditions under which the benchmarks' code runs.
#[test]
fn no_launch_keeps_its_checks() {
    let mut others = std::process::Command::new(std::env::current_exe().unwrap());
    let output = others.args(["--skip", "no_launch_keeps", "--nocapture"]).env("CHOIR_EXPLAIN", "1").output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !errors.contains("keeps its checks"), "{errors}");
}
