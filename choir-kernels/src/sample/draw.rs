//! The draw, which every device makes alike.
//!
//! Weights are integers, so their sums do not depend on who adds them. A random number below their total picks a
//! column. Top-p needs no sorting: a column is inside the nucleus if those that outrank it weigh less than the share.
//! If they do not, the nucleus is among them, and the next try draws from them alone. That takes about `1 - ln p` tries.

use crate::float::Float;
use crate::ranking::{Contender, index_of, value_of};
use choir_rt::prelude::*;
use core::ops::Range;

/// A search narrows its range by this factor at each step.
pub const PARTS: usize = 32;
/// The weight of the greatest logit.
const HEAVIEST: f32 = (1 << 30) as f32;
/// The step of SplitMix64's state.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, DeviceCopy)]
pub struct Job {
    columns: usize,
    /// The reciprocal of the temperature, unless that is zero.
    sharpness: Option<f32>,
    /// Top-p in units of 2⁻⁶⁴, unless it is 1.
    share: Option<u64>,
}

impl Job {
    pub fn new(columns: usize, temperature: f32, top_p: f32) -> Self {
        let sharpness = (temperature > 0.0).then(|| temperature.recip());
        Self { columns, sharpness, share: (top_p < 1.0).then(|| (f64::from(top_p) * 2f64.powi(64)) as u64) }
    }
}

/// Gives weights to the logits that outrank a bar.
#[derive(Clone, Copy)]
pub struct Scales {
    peak: f32,
    sharpness: f32,
    bar: f32,
    bar_index: u32,
}

impl Scales {
    pub fn weight(self, logit: f32, index: usize) -> u32 {
        let outranks = (logit > self.bar) | (logit == self.bar) & ((index as u32) < self.bar_index);
        // This `exp` gives the same bits everywhere. The test spares an infinite peak or sharpness a NaN.
        let ratio = if logit == self.peak { 1.0 } else { ((logit - self.peak) * self.sharpness).exp() };
        if outranks { (ratio * HEAVIEST + 0.5) as i32 as u32 } else { 0 }
    }
}

/// The threads that read a row. All of them make each call, and get the same results.
pub trait Reader {
    fn best<T: Float>(&self, row: &[T]) -> Contender;
    /// Writes the total weight of each of [`PARTS`] parts of the row.
    fn weigh<T: Float>(&self, row: &[T], scales: Scales, part: impl Fn(usize) -> Range<usize>, masses: Shared<u64>);
}

/// Draws from this block's row. `names` has the token of each logit, or is empty if that is its column.
pub fn draw<T: Float>(
    reader: impl Reader,
    job: Job,
    logits: &[T],
    names: &[u32],
    states: Scatter<u64>,
    tokens: Scatter<u32>,
) {
    let number = gpu::block_idx().x;
    let row = &logits[number * job.columns..][..job.columns];
    let state = states.load(number).wrapping_add(GOLDEN);
    let best = reader.best(row);
    let peak = value_of(best);
    assert!(peak > f32::NEG_INFINITY, "row {number} has no token to draw: each logit is negative infinity or a NaN");
    let column = match job.sharpness {
        None => index_of(best),
        Some(sharpness) => {
            let scales = Scales { peak, sharpness, bar: f32::NEG_INFINITY, bar_index: 0 };
            search(reader, row, scales, job.share, mix(state))
        }
    };
    if gpu::thread_idx().x == 0 {
        states.store(number, state);
        tokens.store(number, if names.is_empty() { column as u32 } else { names[number * job.columns + column] });
    }
}

fn search<T: Float>(reader: impl Reader, row: &[T], mut scales: Scales, share: Option<u64>, mut stream: u64) -> usize {
    let masses = shared!([u64; PARTS]);
    let mut range = 0..row.len();
    // The weight of the nucleus, once the first try has found the total.
    let mut nucleus = None;
    // Where the column lies in the weight of the range, once this try has drawn it.
    let mut target = None;
    loop {
        // Whole lines of the cache, while the range is long.
        let each = range.len().div_ceil(PARTS);
        let each = if each > PARTS { each.next_multiple_of(PARTS) } else { each };
        let part =
            |index: usize| range.end.min(range.start + index * each)..range.end.min(range.start + (index + 1) * each);
        reader.weigh(row, scales, part, masses);
        let mut rest = match target {
            Some(rest) => rest,
            None => {
                let total = (0..PARTS).map(|index| masses.load(index)).sum();
                if nucleus.is_some_and(|nucleus| total < nucleus) {
                    return scales.bar_index as usize;
                }
                nucleus = nucleus.or(share.map(|share| scaled(total, share).max(1)));
                stream = stream.wrapping_add(GOLDEN);
                scaled(total, mix(stream))
            }
        };
        let mut index = 0;
        while index < PARTS - 1 && rest >= masses.load(index) {
            rest -= masses.load(index);
            index += 1;
        }
        range = part(index);
        target = Some(rest);
        if range.len() <= 1 {
            if nucleus.is_none() {
                return range.start;
            }
            scales = Scales { bar: row[range.start].widen(), bar_index: range.start as u32, ..scales };
            range = 0..row.len();
            target = None;
        }
    }
}

/// `whole` times `fraction` in units of 2⁻⁶⁴, rounded down.
fn scaled(whole: u64, fraction: u64) -> u64 {
    ((u128::from(whole) * u128::from(fraction)) >> 64) as u64
}

/// SplitMix64's output for a state.
fn mix(state: u64) -> u64 {
    let state = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let state = (state ^ state >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    state ^ state >> 31
}
