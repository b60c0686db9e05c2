//! The error function and its complement.

use crate::exponential::{near_zero, near_zero_pair, reduce};
use crate::float::Float;
use crate::pair::Pair;
use crate::polynomials::{ERF, ERF_TAIL};
use core::f32::consts::LN_2;

pub fn erf(x: f32) -> f32 {
    let size = x.abs().at_most(4.0);
    let near = (size * size).polynomial(ERF).fma(size, size);
    let slope = size.polynomial(ERF_TAIL);
    let biased = slope.fma(size, f32::SCALER);
    let r = slope.fma(size, f32::SCALER - biased) * LN_2;
    let far = near_zero(r).fma(-biased.power(), 1.0);
    if size < 0.921875 { near } else { far }.copysign(x)
}

pub fn erfc<F: Float>(x: F, erf: impl Fn(F) -> F) -> F {
    if x.abs() < F::of(0.5) {
        return F::ONE - erf(x);
    }
    // Past this the result rounds to zero.
    let size = x.abs().at_most(if F::PRECISION == f32::MANTISSA_DIGITS { 10.1 } else { 27.3 });
    let three = F::of(3.0);
    let q = Pair::any_sum(size, -three).over(Pair::any_sum(size, three)).round();
    let factor = Pair::sum(F::ONE, q.polynomial(F::ERFC)).over(Pair::sum(size + size, F::ONE));
    let square = Pair::product(-size, size);
    let (biased, r) = reduce(square.high);
    let tail = near_zero_pair(r.plus_low(square.low)).times_pair(factor).round().scale(biased);
    if x < F::ZERO { F::of(2.0) - tail } else { tail }
}
