//! Floating-point arithmetic. The approximate instructions give the rounded exact result.

use super::lane::{Float, Half};
use super::operation::{Operation, binary, ternary, unary};
use choir_driver_core::float::{F32, F64, Rounding};
use std::f64::consts::TAU;

/// `value × 2^exponent`, rounded once.
pub fn scale<F: Float>(value: F, exponent: i32) -> F {
    if (-700..700).contains(&exponent) {
        return F::nearest(value.wide() * f64::from_bits(((1023 + exponent) as u64) << 52));
    }
    F::from_word(F::FORMAT.scaled_fma([value.wide(), 1.0, -0.0], exponent.clamp(-4096, 4096), Rounding::NearestEven))
}

/// The exponent that leaves a mantissa in [0.5, 1).
fn exponent_of<F: Float>(value: F) -> i32 {
    match value.wide() {
        wide if wide == 0.0 || !wide.is_finite() => 0,
        wide if wide.is_subnormal() => exponent_of(scale(wide, 64)) - 64,
        wide => wide.exponent() - F64.bias() + 1,
    }
}

fn fraction<F: Float>(value: F) -> F {
    let fraction = F::nearest(value.wide() - value.wide().floor());
    // A tiny negative number would round to 1.
    if fraction.wide() == 1.0 { F::from_word(fraction.word() - 1) } else { fraction }
}

/// The sine of a number of whole turns, which is exact at every quarter.
fn sine(turns: f64) -> f64 {
    match turns - turns.round() {
        _ if turns == 0.0 => turns,
        rest if rest.abs() > 0.25 => ((0.5f64.copysign(rest) - rest) * TAU).sin(),
        rest => (rest * TAU).sin(),
    }
}

fn approximation<F: Float>(stem: &str) -> Option<Operation> {
    let function: fn(f64) -> f64 = match stem {
        "rcp" | "rcp_iflag" => f64::recip,
        "sqrt" => f64::sqrt,
        "rsq" => |x| x.sqrt().recip(),
        "exp" => f64::exp2,
        "log" => f64::log2,
        "sin" => sine,
        "cos" => |turns| sine(0.25 - (turns - turns.round()).abs()),
        _ => return None,
    };
    // For f32 these know no denormals, whatever the mode says.
    let flushes = F::FORMAT == F32 && !matches!(stem, "sin" | "cos");
    let flush = move |value: F| if flushes { value.flushed() } else { value };
    Some(unary(move |a: F| flush(F::nearest(function(flush(a).wide())))))
}

fn of_floats<F: Float>(stem: &str) -> Option<Operation> {
    let rounding: fn(f64) -> f64 = match stem {
        "add" => return Some(binary(|a: F, b: F| F::nearest(a.wide() + b.wide()))),
        "sub" => return Some(binary(|a: F, b: F| F::nearest(a.wide() - b.wide()))),
        "subrev" => return Some(binary(|a: F, b: F| F::nearest(b.wide() - a.wide()))),
        "mul" => return Some(binary(|a: F, b: F| F::nearest(a.wide() * b.wide()))),
        "fract" => return Some(unary(fraction::<F>)),
        "frexp_mant" => return Some(unary(|a: F| scale(a, -exponent_of(a)))),
        "floor" => f64::floor,
        "ceil" => f64::ceil,
        "trunc" => f64::trunc,
        "rndne" => f64::round_ties_even,
        _ => return approximation::<F>(stem),
    };
    // The host's functions may leave a NaN as it is.
    Some(unary(move |a: F| if a.wide().is_nan() { a.quiet() } else { F::nearest(rounding(a.wide())) }))
}

/// Matrix products spend their time here, so it uses the host's own instruction where there is one.
fn fma_f32() -> Operation {
    let portable = ternary(f32::mul_add);
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("fma") {
        use super::operation::{Inputs, each_lane};
        use crate::machine::Results;
        use std::ops::Range;

        #[target_feature(enable = "fma")]
        fn with_fma(inputs: &Inputs, results: &mut Results, lanes: Range<usize>) {
            each_lane(inputs, results, lanes, |a: f32, b: f32, c: f32, ()| a.mul_add(b, c));
        }
        // SAFETY: the host has the feature.
        let run = |inputs: &Inputs, results: &mut Results, lanes| unsafe { with_fma(inputs, results, lanes) };
        return Operation { run: Box::new(run), ..portable };
    }
    portable
}

/// `v_fma_mix`, once its sources are f32.
pub fn mixed_fma(gives_half: bool) -> Operation {
    if gives_half { ternary(|a: f32, b: f32, c: f32| Half::nearest(a.mul_add(b, c).into())) } else { fma_f32() }
}

/// It rounds the product, and knows no denormals.
fn unfused<F: Float>(a: F, b: F, c: F) -> F {
    let product = F::nearest(a.flushed().wide() * b.flushed().wide()).flushed();
    F::nearest(product.wide() + c.flushed().wide()).flushed()
}

/// The forms with a constant, such as `fmamk`, have their sources in the same order in the text.
fn multiply_add(stem: &str, ty: &str) -> Option<Operation> {
    let operation = match (stem, ty) {
        ("fma" | "fmac" | "fmaak" | "fmamk", "f32") => fma_f32(),
        ("fma" | "fmac", "f64") => ternary(f64::mul_add),
        ("fma" | "fmac" | "fmaak" | "fmamk" | "fma_legacy", "f16") => {
            ternary(|a: Half, b: Half, c: Half| Half::nearest(a.wide() * b.wide() + c.wide()))
        }
        ("fma_legacy" | "fmac_legacy" | "fma_dx9_zero" | "fmac_dx9_zero", "f32") => {
            ternary(|a: f32, b: f32, c: f32| if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) })
        }
        ("mad" | "mac" | "madak" | "madmk", "f32") => ternary(unfused::<f32>),
        ("mad" | "mac" | "madak" | "madmk" | "mad_legacy", "f16") => ternary(unfused::<Half>),
        _ => return None,
    };
    Some(if stem.contains("mac") { operation.accumulating() } else { operation })
}

pub fn find(name: &str) -> Option<Operation> {
    match name.rsplit_once('_')? {
        ("mul_legacy" | "mul_dx9_zero", "f32") => {
            Some(binary(|a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b }))
        }
        ("ldexp", "f16") => Some(binary(|a: Half, exponent: i16| scale(a, exponent.into()))),
        ("ldexp", "f32") => Some(binary(scale::<f32>)),
        ("ldexp", "f64") => Some(binary(scale::<f64>)),
        ("frexp_exp_i16", "f16") => Some(unary(|a: Half| exponent_of(a) as i16)),
        ("frexp_exp_i32", "f32") => Some(unary(exponent_of::<f32>)),
        ("frexp_exp_i32", "f64") => Some(unary(exponent_of::<f64>)),
        (stem, ty) => multiply_add(stem, ty).or_else(|| match ty {
            "f16" => of_floats::<Half>(stem),
            "f32" => of_floats::<f32>(stem),
            "f64" => of_floats::<f64>(stem),
            _ => None,
        }),
    }
}
