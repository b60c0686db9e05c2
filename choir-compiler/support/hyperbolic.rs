//! Hyperbolic functions.

use crate::exponential::{near_zero, near_zero_pair, reduce, reduce_rounded};
use crate::float::Float;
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

pub fn sinh<F: Float>(x: F) -> F {
    let size = x.abs();
    if size < F::ONE { size.odd_series(F::SINH) } else { mean(size, -1.0) }.copysign(x)
}

pub fn cosh<F: Float>(x: F) -> F {
    mean(x.abs(), 1.0)
}

pub fn tanh<F: Float>(x: F) -> F {
    let size = x.abs();
    let (biased, r) = reduce_rounded((size + size).at_most(40.0));
    let far = (F::ONE / near_zero(r).fma(biased.power(), F::ONE)).fma(F::of(-2.0), F::ONE);
    let near = size.odd_series(F::TANH);
    if size < F::of(0.625) { near } else { far }.copysign(x)
}
