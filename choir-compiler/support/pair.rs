//! Numbers of nearly twice a float's precision, as the sum of a large part and a small one.

use crate::float::Float;
use core::f64::consts;

#[derive(Clone, Copy)]
pub struct Pair<F> {
    pub high: F,
    pub low: F,
}

// Each constant's nearest `f64`, and what that leaves.
pub const LN_2: (f64, f64) = (consts::LN_2, 2.3190468138462996e-17);
pub const LN_10: (f64, f64) = (consts::LN_10, -2.1707562233822494e-16);
pub const LOG10_2: (f64, f64) = (consts::LOG10_2, -2.8037281277851704e-18);
pub const LOG2_E: (f64, f64) = (consts::LOG2_E, 2.0355273740931033e-17);
pub const LOG10_E: (f64, f64) = (consts::LOG10_E, 1.098319650216765e-17);
pub const THIRD: (f64, f64) = (1.0 / 3.0, 1.850371707708594e-17);

impl<F: Float> Pair<F> {
    #[inline(always)]
    pub fn constant((high, low): (f64, f64)) -> Self {
        let rounded = if F::PRECISION == f32::MANTISSA_DIGITS { f64::from(high as f32) } else { high };
        Self { high: F::of(rounded), low: F::of(high - rounded + low) }
    }

    /// Exact if `large` is zero, or a multiple of the last place of `small`, as any float of greater size is.
    pub fn sum(large: F, small: F) -> Self {
        let high = large + small;
        Self { high, low: large - high + small }
    }

    /// Exact for any sizes.
    pub fn any_sum(a: F, b: F) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    pub fn product(a: F, b: F) -> Self {
        let high = a * b;
        Self { high, low: a.fma(b, -high) }
    }

    pub fn plus_low(self, small: F) -> Self {
        Self { high: self.high, low: self.low + small }
    }

    pub fn times(self, factor: F) -> Self {
        let Self { high, low } = Self::product(self.high, factor);
        Self { high, low: self.low.fma(factor, low) }
    }

    pub fn times_pair(self, other: Self) -> Self {
        let Self { high, low } = self.times(other.high);
        Self { high, low: self.high.fma(other.low, low) }
    }

    pub fn over(self, divisor: Self) -> Self {
        let inverse = F::ONE / divisor.high;
        let high = self.high * inverse;
        let rest = (-high).fma(divisor.low, (-high).fma(divisor.high, self.high) + self.low);
        Self { high, low: rest * inverse }
    }

    pub fn sqrt(self) -> Self {
        let high = self.high.sqrt();
        Self { high, low: ((-high).fma(high, self.high) + self.low) / (high + high) }
    }

    pub fn round(self) -> F {
        self.high + self.low
    }
}

impl<F: Float> From<F> for Pair<F> {
    /// Adding a negative zero changes nothing, so the optimiser drops it.
    fn from(high: F) -> Self {
        Self { high, low: -F::ZERO }
    }
}
