//! The library's symbols: C's names, after a prefix.

use crate::{
    error_function, exponential, fast, hyperbolic, inverse_hyperbolic, inverse_trigonometric, logarithm, power,
    remainder, root, trigonometric, wide,
};

macro_rules! export {
    ($prefix:literal: $($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $function:expr;)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!($prefix, stringify!($name)))]
            extern "C" fn $name($($argument: $type),*) -> $result {
                $function($($argument),*)
            }
        };
    )*};
}

export! { "__choir_math_":
    acosf(x: f32) -> f32 = inverse_trigonometric::acos;
    acoshf(x: f32) -> f32 = |x| inverse_hyperbolic::acosh(x, logarithm::log);
    asinf(x: f32) -> f32 = inverse_trigonometric::asin;
    asinhf(x: f32) -> f32 = |x| inverse_hyperbolic::asinh(x, logarithm::log);
    atanf(x: f32) -> f32 = inverse_trigonometric::atan;
    atanhf(x: f32) -> f32 = |x| inverse_hyperbolic::atanh(x, logarithm::log);
    cbrtf(x: f32) -> f32 = root::cbrt;
    cosf(x: f32) -> f32 = trigonometric::cos;
    coshf(x: f32) -> f32 = hyperbolic::cosh;
    erff(x: f32) -> f32 = error_function::erf;
    erfcf(x: f32) -> f32 = |x| error_function::erfc(x, error_function::erf);
    expf(x: f32) -> f32 = exponential::exp;
    exp10f(x: f32) -> f32 = exponential::exp10;
    exp2f(x: f32) -> f32 = exponential::exp2;
    expm1f(x: f32) -> f32 = exponential::expm1;
    logf(x: f32) -> f32 = logarithm::log;
    log10f(x: f32) -> f32 = logarithm::log10;
    log1pf(x: f32) -> f32 = logarithm::log1p;
    log2f(x: f32) -> f32 = logarithm::log2;
    sinf(x: f32) -> f32 = trigonometric::sin;
    sinhf(x: f32) -> f32 = hyperbolic::sinh;
    tanf(x: f32) -> f32 = trigonometric::tan;
    tanhf(x: f32) -> f32 = hyperbolic::tanh;
    atan2f(x: f32, y: f32) -> f32 = inverse_trigonometric::atan2;
    fdimf(x: f32, y: f32) -> f32 = libm::fdimf;
    fmodf(x: f32, y: f32) -> f32 = remainder::fmod;
    hypotf(x: f32, y: f32) -> f32 = root::hypot;
    powf(x: f32, y: f32) -> f32 = power::pow;
    remainderf(x: f32, y: f32) -> f32 = libm::remainderf;
    ldexpf(x: f32, n: i32) -> f32 = libm::ldexpf;
    powif(x: f32, n: i32) -> f32 = power::powi;
}

export! { "__choir_math_":
    acos(x: f64) -> f64 = libm::acos;
    acosh(x: f64) -> f64 = |x| inverse_hyperbolic::acosh(x, libm::log);
    asin(x: f64) -> f64 = libm::asin;
    asinh(x: f64) -> f64 = |x| inverse_hyperbolic::asinh(x, libm::log);
    atan(x: f64) -> f64 = libm::atan;
    atanh(x: f64) -> f64 = |x| inverse_hyperbolic::atanh(x, libm::log);
    cbrt(x: f64) -> f64 = libm::cbrt;
    cos(x: f64) -> f64 = trigonometric::cos;
    cosh(x: f64) -> f64 = hyperbolic::cosh;
    erf(x: f64) -> f64 = libm::erf;
    erfc(x: f64) -> f64 = |x| error_function::erfc(x, libm::erf);
    exp(x: f64) -> f64 = exponential::exp;
    exp10(x: f64) -> f64 = exponential::exp10;
    exp2(x: f64) -> f64 = exponential::exp2;
    expm1(x: f64) -> f64 = exponential::expm1;
    log(x: f64) -> f64 = libm::log;
    log10(x: f64) -> f64 = libm::log10;
    log1p(x: f64) -> f64 = libm::log1p;
    log2(x: f64) -> f64 = libm::log2;
    sin(x: f64) -> f64 = trigonometric::sin;
    sinh(x: f64) -> f64 = hyperbolic::sinh;
    tan(x: f64) -> f64 = trigonometric::tan;
    tanh(x: f64) -> f64 = hyperbolic::tanh;
    atan2(x: f64, y: f64) -> f64 = libm::atan2;
    fdim(x: f64, y: f64) -> f64 = libm::fdim;
    fmod(x: f64, y: f64) -> f64 = remainder::fmod;
    hypot(x: f64, y: f64) -> f64 = libm::hypot;
    pow(x: f64, y: f64) -> f64 = power::pow_f64;
    remainder(x: f64, y: f64) -> f64 = libm::remainder;
    ldexp(x: f64, n: i32) -> f64 = libm::ldexp;
    powi(x: f64, n: i32) -> f64 = power::powi;
}

export! { "__choir_math_":
    __floatuntisf(x: u128) -> f32 = wide::u128_to_f32;
    __floattisf(x: i128) -> f32 = wide::i128_to_f32;
    __fixunssfti(x: f32) -> u128 = wide::to_u128;
    __fixsfti(x: f32) -> i128 = wide::to_i128;
    __floatuntidf(x: u128) -> f64 = wide::u128_to_f64;
    __floattidf(x: i128) -> f64 = wide::i128_to_f64;
    __fixunsdfti(x: f64) -> u128 = wide::to_u128;
    __fixdfti(x: f64) -> i128 = wide::to_i128;
}

export! { "__choir_fast_":
    cosf(x: f32) -> f32 = fast::cos;
    expf(x: f32) -> f32 = fast::exp;
    exp10f(x: f32) -> f32 = fast::exp10;
    exp2f(x: f32) -> f32 = fast::exp2;
    logf(x: f32) -> f32 = fast::log;
    log10f(x: f32) -> f32 = fast::log10;
    log2f(x: f32) -> f32 = fast::log2;
    sinf(x: f32) -> f32 = fast::sin;
    tanf(x: f32) -> f32 = fast::tan;
    tanhf(x: f32) -> f32 = fast::tanh;
    powf(x: f32, y: f32) -> f32 = fast::pow;
}
