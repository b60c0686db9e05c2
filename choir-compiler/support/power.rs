//! Powers.

use crate::exponential::{clamp, near_zero, reduce};
use crate::float::Float;
use crate::logarithm::log_pair;
use crate::pair::Pair;
use core::f64::consts::LN_2;

/// Multiplies in the order that the host's `powi` does, and so gives the same bits.
pub fn powi<F: Float>(mut base: F, power: i32) -> F {
    let mut left = power.unsigned_abs();
    let mut product = F::ONE;
    while left != 0 {
        if left & 1 == 1 {
            product = product * base;
        }
        base = base * base;
        left >>= 1;
    }
    if power < 0 { F::ONE / product } else { product }
}

fn exp_of_pair<F: Float>(exponent: Pair<F>) -> F {
    let held = clamp(exponent.high, LN_2);
    let (biased, r) = reduce(held);
    let low = if held == exponent.high { exponent.low } else { F::ZERO };
    near_zero(r.plus_low(low).round()).scale(biased)
}

pub fn pow(x: f32, y: f32) -> f32 {
    signed(x, y, exp_of_pair(log_pair(x.abs()).times(y)))
}

/// libm's short cut for powers from `2^31` is hundreds of ulps out. With those, only a base next to ±1 stays in range.
pub fn pow_f64(x: f64, y: f64) -> f64 {
    let (usual, t) = (libm::pow(x, y), x.abs() - 1.0);
    if (f64::from(1u32 << 31)..=f64::MAX).contains(&y.abs()) && t.abs() < 1e-6 && !usual.is_nan() {
        let log = Pair::sum(t, t * t * t.fma(t.fma(-0.25, 1.0 / 3.0), -0.5));
        return exp_of_pair(log.times(y)).copysign(usual);
    }
    usual
}

/// `x^y` by IEEE 754's rules, given `exp(y ln|x|)`.
pub fn signed(x: f32, y: f32, size: f32) -> f32 {
    let whole = y.trunc() == y;
    let odd = whole & ((0.5 * y).trunc() * 2.0 != y);
    let one = (y == 0.0) | (x == 1.0) | ((x == -1.0) & whole);
    let undefined = (x < 0.0) & (x > f32::NEG_INFINITY) & !whole;
    let size = if one { 1.0 } else { size };
    let signed = if odd { size.copysign(x) } else { size };
    if undefined { f32::NAN } else { signed }
}
