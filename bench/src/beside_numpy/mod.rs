//! Times work on the CPU, beside numpy with OpenBLAS on as many threads.

mod case;
mod numpy;

pub use case::{Case, Maker, floats};
#[cfg(feature = "library")]
pub use case::{Number, input};

use crate::harness::{Outcome, Report};
use choir_rt::Device;
use numpy::Numpy;
use std::time::{Duration, Instant};

const ROUNDS: usize = 5;
const TURN: Duration = Duration::from_millis(60);
/// OpenBLAS's threads spin for a tenth of a second after their work, and would take cores from ours.
const SPINNING: Duration = Duration::from_millis(120);
/// Calls are timed in batches of about this many seconds, beside which the clock costs nothing.
const SAMPLE: f64 = 1e-4;

pub fn compare(report: &mut Report, cases: Vec<(String, Maker)>) -> Outcome {
    let wanted: Vec<_> = cases.into_iter().filter(|(name, _)| report.wants(name)).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let dev = Device::open("cpu")?;
    let threads = dev.properties().multiprocessors;
    let mut numpy = Numpy::start(threads)?;
    report.note(format_args!("  {}, on {threads} threads", numpy.version));
    for (name, make) in wanted {
        let mut case = make(&dev)?;
        check(&name, &mut case, &mut numpy)?;
        let (mut ours, mut peer) = (f64::MAX, f64::MAX);
        for _ in 0..ROUNDS {
            if case.uses_blas && threads > 1 {
                std::thread::sleep(SPINNING);
            }
            ours = ours.min(best_time(&mut case)?);
            peer = peer.min(numpy.best_time(TURN)?);
        }
        report.row(&name, ours * 1e6, peer * 1e6, "µs");
        if let Some(other) = case.also_beside {
            numpy.prepare(other, &case.inputs)?;
            let peer = numpy.best_time(ROUNDS as u32 * TURN)?;
            report.aside(&format!("beside {other}"), ours * 1e6, peer * 1e6, "µs");
        }
    }
    Ok(())
}

fn check(name: &str, case: &mut Case, numpy: &mut Numpy) -> Outcome {
    let expected = numpy.prepare(case.operation, &case.inputs)?;
    case.ours.call()?;
    let found = case.ours.result()?;
    if found.len() != expected.len() {
        return Err(format!("{name}: we give {} numbers, and numpy {}", found.len(), expected.len()).into());
    }
    let allowed = case.tolerance * expected.iter().fold(0.0, |most, value| value.abs().max(most));
    let agrees = |at: usize| (found[at] - expected[at]).abs() <= allowed;
    match (0..found.len()).find(|&at| !agrees(at)) {
        Some(at) => Err(format!("{name}: element {at} is {}, and numpy's is {}", found[at], expected[at]).into()),
        None => Ok(()),
    }
}

/// The best seconds of one call in a turn, found as the peer finds its own.
fn best_time(case: &mut Case) -> Outcome<f64> {
    let (began, mut best, mut count) = (Instant::now(), f64::INFINITY, 1);
    while began.elapsed() < TURN || best.is_infinite() {
        let start = Instant::now();
        (0..count).try_for_each(|_| case.ours.call())?;
        best = best.min(start.elapsed().as_secs_f64() / f64::from(count));
        count = ((SAMPLE / best) as u32).max(1);
    }
    Ok(best)
}
