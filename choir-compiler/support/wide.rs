//! Rust's `as` between floats and 128-bit integers, which the GPU back ends cannot lower.

/// The top 64 significant bits of `x`, and how many were dropped. The lowest is set if any dropped bit was, so that
/// rounding them to a float rounds as `x` would.
fn narrow(x: u128) -> (u64, u32) {
    let dropped = 64 - ((x >> 64) as u64).leading_zeros();
    let inexact = x & ((1 << dropped) - 1) != 0;
    ((x >> dropped) as u64 | u64::from(inexact), dropped)
}

pub fn u128_to_f32(x: u128) -> f32 {
    let (top, dropped) = narrow(x);
    top as f32 * f32::from_bits((127 + dropped) << 23)
}

pub fn u128_to_f64(x: u128) -> f64 {
    let (top, dropped) = narrow(x);
    top as f64 * f64::from_bits(u64::from(1023 + dropped) << 52)
}

pub fn i128_to_f32(x: i128) -> f32 {
    let size = u128_to_f32(x.unsigned_abs());
    if x < 0 { -size } else { size }
}

pub fn i128_to_f64(x: i128) -> f64 {
    let size = u128_to_f64(x.unsigned_abs());
    if x < 0 { -size } else { size }
}

pub fn to_u128(x: impl Into<f64>) -> u128 {
    let x = x.into();
    if x.is_nan() || x < 1.0 {
        return 0;
    }
    let exponent = (x.to_bits() >> 52) as u32 - 1023;
    let significand = u128::from(x.to_bits() << 11 | 1 << 63) << 64;
    if exponent > 127 { u128::MAX } else { significand >> (127 - exponent) }
}

pub fn to_i128(x: impl Into<f64>) -> i128 {
    let x = x.into();
    let size = to_u128(x.abs());
    if x < 0.0 { 0i128.saturating_sub_unsigned(size) } else { 0i128.saturating_add_unsigned(size) }
}
