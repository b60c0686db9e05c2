//! Hyperbolic functions.

use crate::exponential::{near_zero, near_zero_pair, reduce, reduce_rounded};
use crate::float::Float;
use crate::pair::Pair;
use core::f64::consts::LN_2;

/// `(exp(size) + sign * exp(-size)) / 2`
fn mean<F: Float>(size: F, sign: f64) -> F {
    let (biased, r) = reduce(size.at_most((F::OVERFLOW + 2.0) * LN_2));
    let near = near_zero_pair(r);
    // In units of `2^n`, `exp(-size)` is `4^-n / near`. It stops mattering long before that underflows.
    let n = (biased - F::SCALER).at_most(32.0);
    let inverse = n.fma(F::of(-2.0), F::SCALER).power() / near.high;
    (near.high + inverse.fma(F::of(sign), near.low)).scale(biased - F::ONE)
}

#[inline(always)]
fn odd_series<F: Float>(x: F, coefficients: &[F]) -> F {
    let square = x * x;
    (square.polynomial(coefficients) * square).fma(x, x)
}

pub fn sinh<F: Float>(x: F) -> F {
    let size = x.abs();
    if size < F::ONE { odd_series(size, F::SINH) } else { mean(size, -1.0) }.copysign(x)
}

pub fn cosh<F: Float>(x: F) -> F {
    mean(x.abs(), 1.0)
}

pub fn tanh<F: Float>(x: F) -> F {
    let size = x.abs();
    let (biased, r) = reduce_rounded((size + size).at_most(40.0));
    let far = (F::ONE / near_zero(r).fma(biased.power(), F::ONE)).fma(F::of(-2.0), F::ONE);
    let near = odd_series(size, F::TANH);
    if size < F::of(0.625) { near } else { far }.copysign(x)
}

/// `ln(x + sqrt(x² - 1))`. Near 1 the plain formula loses more than 2 ulps, so the argument is carried as a pair.
pub fn acosh<F: Float>(x: F, ln_1p: impl Fn(F) -> F) -> F {
    let past = x - F::ONE;
    let square = Pair::any_sum(x, F::ONE).times(past);
    let root = square.high.sqrt();
    let root_low = ((-root).fma(root, square.high) + square.low) / (root + root);
    let sum = Pair::sum(root, past).plus_low(root_low);
    // Here the result rounds as `ln(2x)` does, and the square could overflow.
    let huge = x > F::of(1e9);
    let (argument, extra) = if huge { (past, F::of(LN_2)) } else { (sum.high, sum.low / (sum.high + F::ONE)) };
    if x > F::ONE {
        ln_1p(argument) + extra
    } else if x == F::ONE {
        F::ZERO
    } else {
        F::of(f64::NAN)
    }
}
