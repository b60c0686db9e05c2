//! Rust's `%`, which is exact.

use crate::float::Float;

/// Long division, by nearly a significand's worth of bits a step. Most calls take one step.
pub fn fmod<F: Float>(x: F, y: F) -> F {
    let (mut rest, modulus) = (x.abs(), y.abs());
    if rest < modulus {
        return x;
    }
    if !(rest < F::of(f64::INFINITY) && modulus > F::ZERO) {
        return F::of(f64::NAN);
    }
    let radix = (1u64 << (F::PRECISION - 2)) as f64;
    let mut divisor = modulus;
    while rest > divisor * F::of(radix) {
        divisor = divisor * F::of(radix);
    }
    loop {
        // The rounded quotient is right or one too great, and either way the difference is a float.
        rest = (rest / divisor).trunc().fma(-divisor, rest);
        if rest < F::ZERO {
            rest = rest + divisor;
        }
        if divisor == modulus {
            return rest.copysign(x);
        }
        divisor = divisor * F::of(1.0 / radix);
    }
}
