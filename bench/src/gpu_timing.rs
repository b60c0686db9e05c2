//! Times work on a GPU by its events, and compares results.

use crate::harness::Outcome;
#[cfg(feature = "library")]
use choir_kernels::tuning::Method;
use choir_rt::Device;

const ROUNDS: usize = 9;
/// Long enough to hide the start of the first launch.
const ROUND_MILLISECONDS: f64 = 15.0;

/// The median time of each run, in milliseconds. They take turns, so that all meet the same clocks and heat.
pub fn medians<const N: usize>(dev: &Device, mut runs: [&mut dyn FnMut() -> Outcome; N]) -> Outcome<[f64; N]> {
    let time = |run: &mut dyn FnMut() -> Outcome, count: u32| -> Outcome<f64> {
        run()?;
        let start = dev.event()?;
        (0..count).try_for_each(|_| run())?;
        Ok(dev.event()?.elapsed_since(&start)?.as_secs_f64() * 1e3 / f64::from(count))
    };
    let mut times = [[0.0; ROUNDS]; N];
    let counts = runs.iter_mut().map(|run| Ok((ROUND_MILLISECONDS / time(run, 1)?).clamp(1.0, 1000.0) as u32));
    let counts = counts.collect::<Outcome<Vec<u32>>>()?;
    for round in 0..ROUNDS {
        for ((run, times), &count) in runs.iter_mut().zip(&mut times).zip(&counts) {
            times[round] = time(run, count)?;
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1))
}

/// Fails unless `‖ours - peer‖ / ‖peer‖` is within `allowed`.
#[cfg(any(feature = "library", feature = "mlir"))]
pub fn check_equal<T: Copy + Into<f32>>(case: &str, ours: &[T], peer: &[T], allowed: f64) -> Outcome {
    let pairs = ours.iter().zip(peer).map(|(&ours, &peer)| (f64::from(ours.into()), f64::from(peer.into())));
    let (error, size) =
        pairs.fold((0.0, 0.0), |sums, (ours, peer)| (sums.0 + (ours - peer).powi(2), sums.1 + peer * peer));
    let relative = (error / size).sqrt();
    if ours.len() == peer.len() && relative <= allowed {
        return Ok(());
    }
    Err(format!("{case}: the results differ from the peer's, by {relative:.1e} of their norm").into())
}

/// The GPUs that have a method of the library, and whether this is one.
#[cfg(feature = "library")]
pub fn gpus_with(method: Method, device: &Device) -> (&'static str, bool) {
    let capability = device.properties().architecture.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok());
    match method {
        Method::Warpgroup => ("sm_90", capability == Some(90)),
        _ => ("sm_80 and later", capability >= Some(80)),
    }
}
