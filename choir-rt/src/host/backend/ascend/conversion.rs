//! Rounds and saturates as `tcvt` does.

use choir_abi::ascend::{Conversion, Rounding};
use choir_abi::mlir::Scalar;
use half::{bf16, f16};

/// A value that `to` holds exactly, or an integer whose low bits are to be stored.
pub(super) fn convert(how: Conversion, from: Scalar, to: Scalar, value: f64) -> f64 {
    let count = 256f64.powi(to.size() as i32);
    let whole = round(how.rounding, value);
    match to {
        _ if to.is_real() => to_float(how.rounding, to, value),
        _ if how.wraps(from, to) => whole % count,
        Scalar::Unsigned(_) => whole.clamp(0.0, count - 1.0),
        _ => whole.clamp(-count / 2.0, count / 2.0 - 1.0),
    }
}

fn round(rounding: Rounding, value: f64) -> f64 {
    match rounding {
        Rounding::TiesToEven => value.round_ties_even(),
        Rounding::TiesAway => value.round(),
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
        Rounding::TowardZero => value.trunc(),
        Rounding::ToOdd if value.fract() != 0.0 && value.trunc() % 2.0 == 0.0 => value.trunc() + value.signum(),
        Rounding::ToOdd => value.trunc(),
    }
}

fn to_float(rounding: Rounding, to: Scalar, value: f64) -> f64 {
    if !value.is_finite() {
        return value;
    }
    let (epsilon, least_normal, largest): (f64, f64, f64) = match to {
        Scalar::F16 => (f16::EPSILON.into(), f16::MIN_POSITIVE.into(), f16::MAX.into()),
        Scalar::Bf16 => (bf16::EPSILON.into(), bf16::MIN_POSITIVE.into(), bf16::MAX.into()),
        _ => (f32::EPSILON.into(), f32::MIN_POSITIVE.into(), f32::MAX.into()),
    };
    // Infinity's bits are those of the exponent.
    let power_of_two = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    let spacing = power_of_two.max(least_normal) * epsilon;
    let rounded = round(rounding, value / spacing) * spacing;
    let can_overflow = match rounding {
        Rounding::TiesToEven | Rounding::TiesAway => true,
        Rounding::Down => value < 0.0,
        Rounding::Up => value > 0.0,
        Rounding::TowardZero | Rounding::ToOdd => false,
    };
    if can_overflow && rounded.abs() > largest { rounded * f64::INFINITY } else { rounded.clamp(-largest, largest) }
}
