//! Each function runs on the device that `CHOIR_DEVICE` names, and is compared with plain Rust in `f64`.

mod attention;
mod cache;
mod closures;
mod conversions;
mod flat;
mod loading;
mod matmul;
mod matrices;
mod matvec;
mod norms;
mod ordering;
mod placed;
mod product_cases;
mod products;
mod queues;
mod rows;
mod sampling;
mod schedules;
mod spills;
mod tuner;

use choir_rt::Device;

fn device() -> Device {
    Device::best().unwrap()
}

/// Seeded numbers in `-1..1`.
fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..len).map(|_| rng.f32() * 2.0 - 1.0).collect()
}
