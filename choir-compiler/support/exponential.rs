//! Exponentials. Each splits its result into `2^n exp(r)` with `|r| ≤ ln(2) / 2`, and none branches.

use crate::float::Float;
use crate::pair::{self, Pair};
use core::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

/// Holds `x` where the result still changes. `doubling` is the step in `x` that doubles it.
#[inline(always)]
pub fn clamp<F: Float>(x: F, doubling: f64) -> F {
    x.at_least(F::UNDERFLOW * doubling).at_most((F::OVERFLOW + 2.0) * doubling)
}

/// `n + SCALER`, and `x - n ln(2)`, whose high part is exact.
pub fn reduce<F: Float>(x: F) -> (F, Pair<F>) {
    let ln_2 = Pair::<F>::constant(pair::LN_2);
    let biased = x.fma(F::of(LOG2_E), F::SCALER);
    let n = biased - F::SCALER;
    (biased, Pair { high: n.fma(-ln_2.high, x), low: n * -ln_2.low })
}

/// The same, rounded in one step.
pub fn reduce_rounded<F: Float>(x: F) -> (F, F) {
    let (biased, r) = reduce(x);
    (biased, (biased - F::SCALER).fma(-Pair::<F>::constant(pair::LN_2).low, r.high))
}

pub fn near_zero<F: Float>(r: F) -> F {
    r.polynomial(F::EXP).fma(r, F::ONE).fma(r, F::ONE)
}

pub fn near_zero_pair<F: Float>(r: Pair<F>) -> Pair<F> {
    let rounded = r.round();
    let head = Pair::sum(F::ONE, r.high);
    Pair::sum(head.high, (rounded * rounded).fma(rounded.polynomial(F::EXP), head.low + r.low))
}

pub fn exp<F: Float>(x: F) -> F {
    let (biased, r) = reduce_rounded(clamp(x, LN_2));
    near_zero(r).scale(biased)
}

pub fn exp2<F: Float>(x: F) -> F {
    let x = clamp(x, 1.0);
    let biased = x + F::SCALER;
    near_zero((x - (biased - F::SCALER)) * F::of(LN_2)).scale(biased)
}

pub fn exp10<F: Float>(x: F) -> F {
    let x = clamp(x, LOG10_2);
    let step = Pair::<F>::constant(pair::LOG10_2);
    let biased = x.fma(F::of(LOG2_10), F::SCALER);
    let n = biased - F::SCALER;
    let rest = Pair { high: n.fma(-step.high, x), low: n * -step.low };
    near_zero_pair(rest.times_pair(Pair::constant(pair::LN_10))).high.scale(biased)
}

pub fn expm1<F: Float>(x: F) -> F {
    // Below this the result is -1.
    let least = -f64::from(F::PRECISION + 3) * LN_2;
    let (biased, r) = reduce(x.at_least(least).at_most((F::OVERFLOW + 0.25) * LN_2));
    let rounded = r.round();
    let tail = (rounded * rounded).fma(rounded.polynomial(F::EXP), r.low);
    // Half the result, since `2^n` can overflow when the result does not.
    let half_power = (biased - F::ONE).power();
    let half = half_power.fma(tail, half_power.fma(r.high, half_power - F::of(0.5)));
    if biased == F::SCALER { r.high + tail } else { half + half }.copysign(x)
}
