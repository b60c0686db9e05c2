//! The three helpers around the Newton steps of a division.
//!
//! The manuals' pseudo-code gives no quotient in a few of its branches: it always scales back up, and by too little.
//! This follows their prose there. The tests compare whole divisions with the host's.

use super::lane::{Float, Half};
use super::operation::{Operation, quaternary, ternary};
use super::real::scale;
use choir_driver_core::float::{F32, Rounding};

/// The power of two by which operands are scaled.
fn step<F: Float>() -> i32 {
    if F::FORMAT == F32 { 64 } else { 128 }
}

/// Scales the numerator or the denominator, whichever `value` is, so that no step meets a denormal. The flag says that
/// the quotient has changed.
fn prescale<F: Float>(value: F, denominator: F, numerator: F) -> (F, bool) {
    let is_tiny = |value: f64| F::nearest(value).exponent() == 0;
    let only = |operand: F, exponent| if value.wide() == operand.wide() { scale(value, exponent) } else { value };
    let step = step::<F>();
    let huge_ratio = if F::FORMAT == F32 { 96 } else { 768 };
    let tiny_exponent = if F::FORMAT == F32 { 23 } else { 53 };
    if numerator.magnitude() == 0 || denominator.magnitude() == 0 {
        return (F::nearest(f64::NAN), false);
    }
    if numerator.exponent() - denominator.exponent() >= huge_ratio {
        return (only(denominator, step), true);
    }
    match (is_tiny(denominator.wide().recip()), is_tiny(numerator.wide() / denominator.wide())) {
        _ if denominator.exponent() == 0 => (scale(value, step), false),
        (true, true) => (only(denominator, -step), true),
        (true, false) => (scale(value, -step), false),
        (false, true) => (only(numerator, step), true),
        (false, false) if numerator.exponent() <= tiny_exponent => (scale(value, step), false),
        (false, false) => (value, false),
    }
}

/// The last step, which undoes the scaling before it rounds.
fn last_step<F: Float>(fma: fn(F, F, F) -> F) -> Operation {
    quaternary(move |error: F, reciprocal: F, quotient: F, was_scaled: bool| {
        if !was_scaled {
            return fma(error, reciprocal, quotient);
        }
        let exponent = if quotient.exponent() > F::FORMAT.bias() { step::<F>() } else { -step::<F>() };
        F::from_word(F::FORMAT.scaled_fma([error, reciprocal, quotient].map(F::wide), exponent, Rounding::NearestEven))
    })
}

/// Gives the quotient its sign, and replaces it where the steps could not work.
fn fix_up<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let is_ordinary = |value: F| value.magnitude() != 0 && value.wide().is_finite();
    if !is_ordinary(numerator) || !is_ordinary(denominator) {
        return F::nearest(numerator.wide() / denominator.wide());
    }
    let least_exponent = -F::FORMAT.bias() - F::FORMAT.fraction() as i32;
    let magnitude = match numerator.exponent() - denominator.exponent() {
        exponent if exponent < least_exponent => 0,
        _ => quotient.magnitude().min(F::FORMAT.infinity()),
    };
    F::from_word((numerator.word() ^ denominator.word()) & F::FORMAT.sign() | magnitude)
}

pub fn find(name: &str) -> Option<Operation> {
    Some(match name {
        "div_scale_f32" => ternary(prescale::<f32>),
        "div_scale_f64" => ternary(prescale::<f64>),
        "div_fmas_f32" => last_step(f32::mul_add),
        "div_fmas_f64" => last_step(f64::mul_add),
        "div_fixup_f16" | "div_fixup_legacy_f16" => ternary(fix_up::<Half>),
        "div_fixup_f32" => ternary(fix_up::<f32>),
        "div_fixup_f64" => ternary(fix_up::<f64>),
        _ => return None,
    })
}
