//! Inverse hyperbolic functions. The plain formulas cancel, so each carries its logarithm's argument as a pair.

use crate::float::Float;
use crate::pair::Pair;
use core::f64::consts::LN_2;

/// Past this, `x + sqrt(x² ± 1)` rounds as `2x` does. Further on, the square would overflow.
const HUGE: f64 = 1e9;

/// `ln(size + sqrt(size² + sign))`
fn ln_of_sum<F: Float>(size: F, sign: f64, ln: impl Fn(F) -> F) -> F {
    let square = Pair::product(size, size);
    let inside = Pair::any_sum(square.high, F::of(sign)).plus_low(square.low);
    let root = Pair::sum(inside.high, inside.low).sqrt();
    let sum = Pair::any_sum(size, root.high).plus_low(root.low);
    let sum = Pair::sum(sum.high, sum.low);
    let (argument, extra) = if size > F::of(HUGE) { (size, F::of(LN_2)) } else { (sum.high, sum.low / sum.high) };
    ln(argument) + extra
}

/// Whether `x³ / 3` is too small to change `x`.
fn is_tiny<F: Float>(size: F) -> bool {
    size < F::of(1.0 / (1u64 << (F::PRECISION / 2 + 1)) as f64)
}

pub fn asinh<F: Float>(x: F, ln: impl Fn(F) -> F) -> F {
    let usual = ln_of_sum(x.abs(), 1.0, ln).copysign(x);
    if is_tiny(x.abs()) { x } else { usual }
}

pub fn acosh<F: Float>(x: F, ln: impl Fn(F) -> F) -> F {
    let usual = ln_of_sum(x, -1.0, ln);
    let special = if x == F::ONE { F::ZERO } else { F::of(f64::NAN) };
    if x > F::ONE { usual } else { special }
}

pub fn atanh<F: Float>(x: F, ln: impl Fn(F) -> F) -> F {
    let size = x.abs();
    let ratio = Pair::sum(F::ONE, size).over(Pair::sum(F::ONE, -size));
    let ratio = Pair::sum(ratio.high, ratio.low);
    let usual = F::of(0.5) * (ln(ratio.high) + ratio.low / ratio.high);
    let usual = if size == F::ONE { F::of(f64::INFINITY) } else { usual };
    if is_tiny(size) { x } else { usual.copysign(x) }
}
