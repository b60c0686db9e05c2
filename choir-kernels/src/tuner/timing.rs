//! Finds the fastest of some candidates.

use choir_rt::{Device, Result};
use std::time::Duration;

const ROUNDS: usize = 3;
/// A round repeats a short candidate for about this long, so that the clock's own cost is small.
const ROUND: Duration = Duration::from_micros(200);
const MOST_REPEATS: u32 = 20;
/// A later candidate must take less than this share of the best time, so that noise does not displace the default.
const MARGIN: f32 = 0.97;
/// A candidate that takes this many times as long as the best gets no further rounds.
const HOPELESS: u32 = 2;

pub fn fastest<C: Copy>(
    device: &Device,
    candidates: &[C],
    trial: &mut impl FnMut(&Device, C) -> Result<bool>,
) -> Result<Option<C>> {
    let mut best: Option<(C, Duration)> = None;
    for &candidate in candidates {
        // The first run also loads the kernel.
        if !trial(device, candidate)? {
            continue;
        }
        let (mut least, mut repeats) = (Duration::MAX, 1);
        for _ in 0..ROUNDS {
            let start = device.event()?;
            (0..repeats).try_for_each(|_| trial(device, candidate).map(drop))?;
            least = least.min(device.event()?.elapsed_since(&start)? / repeats);
            if best.is_some_and(|(_, time)| least > ROUND && least > HOPELESS * time) {
                break;
            }
            repeats = (ROUND.div_duration_f32(least) as u32).clamp(1, MOST_REPEATS);
        }
        if best.is_none_or(|(_, time)| least < time.mul_f32(MARGIN)) {
            best = Some((candidate, least));
        }
    }
    Ok(best.map(|(candidate, _)| candidate))
}
