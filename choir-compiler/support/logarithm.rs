//! Logarithms of `f32`. Each splits its argument into `2^n (1 + f)` with a small `f`, and none branches.

use crate::float::Float;
use crate::pair::{self, Pair};
use crate::polynomials::{ATANH, LOG};
use core::f32::consts::{FRAC_1_SQRT_2, LN_2};

const TWO_TO_23: f32 = (1 << 23) as f32;
const EXPONENT: u32 = !0 << 23;

/// `n` and `m`, where `x = 2^n m` and `least ≤ m < 2 least`. `x` must be positive and finite.
fn split(x: f32, least: f32) -> (f32, f32) {
    let (normal, offset) = if x < f32::MIN_POSITIVE { (x * TWO_TO_23, -23.0) } else { (x, 0.0) };
    let exponent = normal.to_bits().wrapping_sub(least.to_bits()) & EXPONENT;
    ((exponent as i32 as f32).fma(1.0 / TWO_TO_23, offset), f32::from_bits(normal.to_bits().wrapping_sub(exponent)))
}

/// `usual` if `x` is positive and finite, else the logarithm of `x` in every base.
fn unless_special(x: f32, usual: f32) -> f32 {
    let ordinary = x.to_bits().wrapping_sub(1) < f32::MAX.to_bits();
    let special = if x == 0.0 { f32::NEG_INFINITY } else { x * if x < 0.0 { f32::NAN } else { 1.0 } };
    if ordinary { usual } else { special }
}

pub fn log(x: f32) -> f32 {
    let (n, m) = split(x, 2.0 / 3.0);
    let f = m - 1.0;
    unless_special(x, n.fma(LN_2, (f.polynomial(LOG) * f).fma(f, f)))
}

/// `n`, and `ln(1 + f) * factor`.
#[inline(always)]
fn in_base(x: f32, factor: (f64, f64)) -> (f32, f32) {
    let factor = Pair::<f32>::constant(factor);
    let (n, m) = split(x, 2.0 / 3.0);
    let f = m - 1.0;
    (n, f.fma(factor.high, f * (f.polynomial(LOG) * f).fma(factor.high, factor.low)))
}

pub fn log2(x: f32) -> f32 {
    let (n, fraction) = in_base(x, pair::LOG2_E);
    unless_special(x, n + fraction)
}

pub fn log10(x: f32) -> f32 {
    let (n, fraction) = in_base(x, pair::LOG10_E);
    let step = Pair::<f32>::constant(pair::LOG10_2);
    unless_special(x, n.fma(step.high, n.fma(step.low, fraction)))
}

pub fn log1p(x: f32) -> f32 {
    let sum = 1.0 + x;
    let exponent = sum.to_bits().wrapping_sub((2.0f32 / 3.0).to_bits()) & EXPONENT;
    // `f` comes from `x`, since the sum has lost its low bits. `2^-n` may be subnormal; four times that is not.
    let four_scales = f32::from_bits(4.0f32.to_bits().wrapping_sub(exponent));
    let f = f32::from_bits(x.to_bits().wrapping_sub(exponent)) + four_scales.fma(0.25, -1.0);
    let usual = (exponent as i32 as f32).fma(LN_2 / TWO_TO_23, (f.polynomial(LOG) * f).fma(f, f));
    unless_special(sum, usual.copysign(x))
}

/// `ln(x)` to about 32 bits, which a power needs. It sums `2 atanh(q)`, where `q = (m - 1) / (m + 1)`.
pub fn log_pair(x: f32) -> Pair<f32> {
    let (n, m) = split(x, FRAC_1_SQRT_2);
    let q = Pair::from(m - 1.0).over(Pair::sum(1.0, m));
    let square = Pair::product(q.high, q.high);
    let third = Pair::<f32>::constant(pair::THIRD);
    let series = Pair::sum(third.high, square.high.fma(square.high.polynomial(ATANH), third.low));
    let tail = square.times(q.high).times_pair(series);
    // The low part of `q` enters through the derivative, `1 / (1 - q²)`.
    let atanh = Pair::sum(q.high, tail.high).plus_low(tail.low + square.high.fma(q.low, q.low));
    let whole = Pair::<f32>::constant(pair::LN_2).times(n);
    let sum = Pair::sum(whole.high, 2.0 * atanh.high).plus_low(atanh.low.fma(2.0, whole.low));
    Pair { high: unless_special(x, sum.high), low: sum.low }
}
