//! Arithmetic on elements. An `f64` holds any element exactly, and a result is rounded when it is stored.

use choir_abi::ascend::{Combine, Unary};
use choir_abi::mlir::Scalar;
use half::{bf16, f16};

/// The number whose bits are the low ones of `word`.
pub(super) fn from_bits(scalar: Scalar, word: u64) -> f64 {
    match scalar {
        Scalar::F16 => f16::from_bits(word as u16).into(),
        Scalar::Bf16 => bf16::from_bits(word as u16).into(),
        Scalar::F32 => f32::from_bits(word as u32).into(),
        _ => integer(scalar, word) as f64,
    }
}

/// The integer whose bits are the low ones of `word`.
pub(super) fn integer(scalar: Scalar, word: u64) -> i64 {
    let spare = 64 - 8 * scalar.size();
    if matches!(scalar, Scalar::Unsigned(_)) {
        (word << spare >> spare) as i64
    } else {
        (word << spare) as i64 >> spare
    }
}

/// The bits of one element.
pub(super) fn word(element: &[u8]) -> u64 {
    element.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte))
}

pub(super) fn decode(scalar: Scalar, bytes: &[u8]) -> Vec<f64> {
    bytes.chunks(scalar.size() as usize).map(|element| from_bits(scalar, word(element))).collect()
}

/// Floats round to the nearest, and integers wrap.
pub(super) fn encode(scalar: Scalar, values: &[f64]) -> Vec<u8> {
    let bits = |value: f64| match scalar {
        Scalar::F16 => f16::from_f32(value as f32).to_bits().into(),
        Scalar::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
        Scalar::F32 => (value as f32).to_bits().into(),
        _ => value as i64,
    };
    values.iter().flat_map(|value| bits(*value).to_le_bytes().into_iter().take(scalar.size() as usize)).collect()
}

pub(super) fn unary(operation: Unary, value: f64) -> f64 {
    match operation {
        Unary::Relu => combine(Combine::Max, Scalar::F32, value, 0.0),
        Unary::Neg => -value,
        Unary::Abs => value.abs(),
        Unary::Exp => value.exp(),
        Unary::Log => value.ln(),
        Unary::Sqrt => value.sqrt(),
        Unary::Rsqrt => value.sqrt().recip(),
        Unary::Recip => value.recip(),
    }
}

pub(super) fn combine(operation: Combine, scalar: Scalar, a: f64, b: f64) -> f64 {
    match operation {
        Combine::Add => a + b,
        Combine::Sub => a - b,
        // Only the low bits are stored, and an `f64` would lose those of a large product.
        Combine::Mul if !scalar.is_real() => ((a as i64).wrapping_mul(b as i64) as i32).into(),
        Combine::Mul => a * b,
        Combine::Div if !scalar.is_real() => (a / b).trunc(),
        Combine::Div => a / b,
        // A NaN must not be dropped, or it would hide a read of unwritten memory.
        Combine::Max | Combine::Min if a.is_nan() || b.is_nan() => f64::NAN,
        Combine::Max => a.max(b),
        Combine::Min => a.min(b),
    }
}
