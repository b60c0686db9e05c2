//! Conversions. Those to integers saturate and make a NaN zero, as Rust's casts do.

use super::lane::{Brain, Float, Half, Lane};
use super::operation::{Operation, binary, ternary, unary};
use choir_driver_core::float::{F16, Rounding};
use choir_driver_core::float8::Float8;

/// Converts two sources, and packs the results into a word.
fn packed<A: Lane, R: Lane>(convert: impl Fn(A) -> R + Send + Sync + 'static) -> Operation {
    binary(move |low, high| (convert(low).word() | convert(high).word() << 16) as u32)
}

fn half_towards_zero(value: f32) -> Half {
    if value.is_nan() { Half::nearest(value.into()) } else { Half::from_word(F16.round(value.into(), Rounding::Zero)) }
}

fn signed_norm<F: Float>(value: F) -> i16 {
    (value.wide().clamp(-1.0, 1.0) * f64::from(i16::MAX)).round_ties_even() as i16
}

fn unsigned_norm<F: Float>(value: F) -> u16 {
    (value.wide() * f64::from(u16::MAX)).round_ties_even() as u16
}

/// Shifts two sources, and packs them as bytes between these limits.
fn shifted_bytes(least: i32, most: i32) -> Operation {
    ternary(move |a: i32, b: i32, count: u32| {
        u16::from_le_bytes([a, b].map(|it| it.wrapping_shr(count).clamp(least, most) as u8))
    })
}

/// In the formats of gfx950 and gfx12. Those of gfx942, which has the same mnemonics, differ.
fn pack_float8(format: Float8) -> Operation {
    binary(move |low: f32, high: f32| u16::from_le_bytes([low, high].map(|it| format.unsaturated(it.into()))))
}

fn insert_byte(value: f32, index: u32, word: u32) -> u32 {
    let mut bytes = word.to_le_bytes();
    bytes[index as usize % 4] = value.round_ties_even() as u8;
    u32::from_le_bytes(bytes)
}

pub fn find(name: &str) -> Option<Operation> {
    Some(match name {
        "cvt_f32_f16" => unary(|a: Half| a.wide() as f32),
        "cvt_f32_bf16" => unary(|a: Brain| f32::from_word(a.word() << 16)),
        "cvt_f32_fp8" => unary(|a: u32| Float8::E4M3.value(a as u8) as f32),
        "cvt_f32_bf8" => unary(|a: u32| Float8::E5M2.value(a as u8) as f32),
        "cvt_f32_f64" => unary(|a: f64| a as f32),
        "cvt_f16_f32" => unary(|a: f32| Half::nearest(a.into())),
        "cvt_f64_f32" => unary(|a: f32| f64::from(a)),

        "cvt_f16_i16" => unary(|a: i16| Half::nearest(a.into())),
        "cvt_f16_u16" => unary(|a: u16| Half::nearest(a.into())),
        "cvt_f32_i32" => unary(|a: i32| a as f32),
        "cvt_f32_u32" => unary(|a: u32| a as f32),
        "cvt_f64_i32" => unary(|a: i32| f64::from(a)),
        "cvt_f64_u32" => unary(|a: u32| f64::from(a)),
        "cvt_f32_ubyte0" => unary(|a: u32| f32::from(a as u8)),
        "cvt_f32_ubyte1" => unary(|a: u32| f32::from((a >> 8) as u8)),
        "cvt_f32_ubyte2" => unary(|a: u32| f32::from((a >> 16) as u8)),
        "cvt_f32_ubyte3" => unary(|a: u32| f32::from((a >> 24) as u8)),
        "cvt_off_f32_i4" => unary(|a: i32| (a << 28 >> 28) as f32 / 16.0),

        "cvt_i16_f16" => unary(|a: Half| a.wide() as i16),
        "cvt_u16_f16" => unary(|a: Half| a.wide() as u16),
        "cvt_i32_f32" => unary(|a: f32| a as i32),
        "cvt_u32_f32" => unary(|a: f32| a as u32),
        "cvt_i32_f64" => unary(|a: f64| a as i32),
        "cvt_u32_f64" => unary(|a: f64| a as u32),
        "cvt_flr_i32_f32" | "cvt_floor_i32_f32" => unary(|a: f32| a.floor() as i32),
        "cvt_rpi_i32_f32" | "cvt_nearest_i32_f32" => unary(|a: f32| (a + 0.5).floor() as i32),
        "cvt_norm_i16_f16" => unary(signed_norm::<Half>),
        "cvt_norm_u16_f16" => unary(unsigned_norm::<Half>),
        "cvt_i32_i16" => unary(|a: i16| i32::from(a)),
        "cvt_u32_u16" => unary(|a: u16| u32::from(a)),

        "pack_b32_f16" => packed(|a: Half| a),
        "cvt_pk_f16_f32" => packed(|a: f32| Half::nearest(a.into())),
        "cvt_pk_bf16_f32" => packed(|a: f32| Brain::nearest(a.into())),
        "cvt_pkrtz_f16_f32" | "cvt_pk_rtz_f16_f32" => packed(half_towards_zero),
        "cvt_pk_fp8_f32" => pack_float8(Float8::E4M3),
        "cvt_pk_bf8_f32" => pack_float8(Float8::E5M2),
        "cvt_pk_i16_f32" => packed(|a: f32| a as i16),
        "cvt_pk_u16_f32" => packed(|a: f32| a as u16),
        "cvt_pk_i16_i32" => packed(|a: i32| a.clamp(i16::MIN.into(), i16::MAX.into()) as i16),
        "cvt_pk_u16_u32" => packed(|a: u32| a.min(u16::MAX.into()) as u16),
        "cvt_pknorm_i16_f16" | "cvt_pk_norm_i16_f16" => packed(signed_norm::<Half>),
        "cvt_pknorm_i16_f32" | "cvt_pk_norm_i16_f32" => packed(signed_norm::<f32>),
        "cvt_pknorm_u16_f16" | "cvt_pk_norm_u16_f16" => packed(unsigned_norm::<Half>),
        "cvt_pknorm_u16_f32" | "cvt_pk_norm_u16_f32" => packed(unsigned_norm::<f32>),
        "cvt_pk_u8_f32" => ternary(insert_byte),
        "sat_pk_u8_i16" => {
            unary(|a: u32| u16::from_le_bytes([a, a >> 16].map(|half| (half as i16).clamp(0, 255) as u8)))
        }
        "ashr_pk_i8_i32" => shifted_bytes(-128, 127),
        "ashr_pk_u8_i32" => shifted_bytes(0, 255),
        _ => return None,
    })
}
