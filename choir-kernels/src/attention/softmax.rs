//! A softmax over rows of scores that come a tile at a time, in the layout of [`Accumulator`].

use super::results::Weights;
use choir_rt::gpu::mma::Accumulator;
use choir_rt::gpu::warp::Group;
use choir_rt::gpu::{self, fast};

/// The state of this lane's two rows, out of a warp's 16.
#[derive(Clone, Copy)]
pub struct Softmax {
    /// The greatest score so far, scaled.
    peaks: [f32; 2],
    /// The sum of this lane's weights, relative to the peak.
    pub totals: [f32; 2],
}

impl Softmax {
    // Not infinite, so that a tile of scores that are all minus infinity gives zeros.
    pub const NEW: Self = Self { peaks: [f32::MIN; 2], totals: [0.0; 2] };

    /// Turns scores into weights. It gives the factors by which each row's earlier weights must shrink.
    pub fn weigh(&mut self, scores: &mut [Accumulator], scale: f32) -> [f32; 2] {
        self.weigh_within(scores, scale, 0.0)
    }

    /// As [`Self::weigh`], but a row keeps its peak, with a factor of one, unless a score is over `slack` above that.
    pub fn weigh_within(&mut self, scores: &mut [Accumulator], scale: f32, slack: f32) -> [f32; 2] {
        let mut factors = [0.0; 2];
        for (row, factor) in factors.iter_mut().enumerate() {
            gpu::unroll();
            let mut greatest = scores[0][2 * row].max(scores[0][2 * row + 1]);
            for scores in &scores[1..] {
                gpu::unroll();
                greatest = greatest.max(scores[2 * row].max(scores[2 * row + 1]));
            }
            let peak = self.peaks[row].max(across_row(greatest, f32::max) * scale);
            let peak = if slack > 0.0 && peak <= self.peaks[row] + slack { self.peaks[row] } else { peak };
            *factor = fast::exp2(self.peaks[row] - peak);
            self.peaks[row] = peak;
            self.totals[row] *= *factor;
        }
        for scores in scores {
            gpu::unroll();
            for (index, score) in scores.0.iter_mut().enumerate() {
                gpu::unroll();
                *score = fast::exp2(score.mul_add(scale, -self.peaks[index / 2]));
                self.totals[index / 2] += *score;
            }
        }
        factors
    }

    /// What each row's sums are relative to.
    pub fn weights(self) -> [Weights; 2] {
        [0, 1].map(|row| Weights { peak: self.peaks[row], total: across_row(self.totals[row], |a, b| a + b) })
    }

    /// The factors that make each row's weights add up to one.
    pub fn finish(self) -> [f32; 2] {
        self.weights().map(Weights::factor)
    }
}

/// Combines the values of the four lanes that hold a row.
fn across_row(value: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let value = combine(value, Group::whole().shuffle_xor(value, 1));
    combine(value, Group::whole().shuffle_xor(value, 2))
}

/// Multiplies this lane's two rows by their factors.
pub fn scale_rows(sums: &mut [Accumulator], factors: [f32; 2]) {
    for sums in sums {
        gpu::unroll();
        *sums = Accumulator([sums[0] * factors[0], sums[1] * factors[0], sums[2] * factors[1], sums[3] * factors[1]]);
    }
}
