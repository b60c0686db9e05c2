//! Integer arithmetic.

use super::operation::{Operation, binary, ternary};

fn unsigned_24(value: u32) -> u64 {
    (value & 0xFF_FFFF).into()
}

fn signed_24(value: u32) -> i64 {
    (value.cast_signed() << 8 >> 8).into()
}

fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    a.carrying_add(b, carry)
}

fn subtract_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    a.borrowing_sub(b, borrow)
}

/// Gives `limit` in place of a result that has carried.
fn limited((value, carry): (u32, bool), limit: u32) -> (u32, bool) {
    (if carry { limit } else { value }, carry)
}

fn fit_u32(value: u64) -> u32 {
    value.min(u32::MAX.into()) as u32
}

fn fit_i32(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

/// The sum of the distances between the fields of two words. With `skips_zeros`, a zero in `b` counts as a match.
fn distance(a: u32, b: u32, bits: u32, skips_zeros: bool) -> u32 {
    let field = |word: u32, index: u32| word >> (index * bits) & u32::MAX >> (32 - bits);
    let counted = (0..32 / bits).filter(|&index| !skips_zeros || field(b, index) != 0);
    counted.map(|index| field(a, index).abs_diff(field(b, index))).sum()
}

/// What an instruction for sums of distances adds to its last source.
fn sum_of_distances(name: &str) -> Option<impl Fn(u32, u32) -> u32 + use<>> {
    let bits = match name {
        "sad_u8" | "sad_hi_u8" | "msad_u8" => 8,
        "sad_u16" => 16,
        "sad_u32" => 32,
        _ => return None,
    };
    let skips_zeros = name == "msad_u8";
    let shift = if name == "sad_hi_u8" { 16 } else { 0 };
    Some(move |a, b| distance(a, b, bits, skips_zeros) << shift)
}

fn average_bytes(a: u32, b: u32, rounding: u32) -> u32 {
    let average = |shift: u32| ((a >> shift & 0xFF) + (b >> shift & 0xFF) + (rounding >> shift & 1)) >> 1 << shift;
    [0, 8, 16, 24].map(average).iter().sum()
}

pub fn find(name: &str) -> Option<Operation> {
    Some(match name {
        "add_u32" | "add_i32" | "add_nc_u32" | "add_nc_i32" => binary(u32::wrapping_add),
        "sub_u32" | "sub_i32" | "sub_nc_u32" | "sub_nc_i32" => binary(u32::wrapping_sub),
        "subrev_u32" | "subrev_nc_u32" => binary(|a: u32, b: u32| b.wrapping_sub(a)),
        "add_u16" | "add_i16" | "add_nc_u16" | "add_nc_i16" => binary(u16::wrapping_add),
        "sub_u16" | "sub_i16" | "sub_nc_u16" | "sub_nc_i16" => binary(u16::wrapping_sub),
        "subrev_u16" => binary(|a: u16, b: u16| b.wrapping_sub(a)),
        "add_co_u32" => binary(|a: u32, b: u32| (a.wrapping_add(b), a.wrapping_add(b) < a)),
        "sub_co_u32" => binary(|a: u32, b: u32| (a.wrapping_sub(b), a < b)),
        "subrev_co_u32" => binary(|a: u32, b: u32| (b.wrapping_sub(a), b < a)),
        "addc_co_u32" | "add_co_ci_u32" => ternary(add_with_carry),
        "subb_co_u32" | "sub_co_ci_u32" => ternary(subtract_with_borrow),
        "subbrev_co_u32" | "subrev_co_ci_u32" => ternary(|a, b, borrow| subtract_with_borrow(b, a, borrow)),
        "add3_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_add(c)),
        "xad_u32" => ternary(|a: u32, b: u32, c: u32| (a ^ b).wrapping_add(c)),
        "lshl_add_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_shl(b).wrapping_add(c)),
        "add_lshl_u32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_add(b).wrapping_shl(c)),
        "lshl_add_u64" => ternary(|a: u64, b: u32, c: u64| (a << (b & 7)).wrapping_add(c)),

        "mul_lo_u16" => binary(u16::wrapping_mul),
        "mul_lo_u32" | "mul_lo_i32" => binary(u32::wrapping_mul),
        "mul_hi_u32" => binary(|a: u32, b: u32| ((u64::from(a) * u64::from(b)) >> 32) as u32),
        "mul_hi_i32" => binary(|a: i32, b: i32| ((i64::from(a) * i64::from(b)) >> 32) as i32),
        "mul_u32_u24" => binary(|a, b| (unsigned_24(a) * unsigned_24(b)) as u32),
        "mul_i32_i24" => binary(|a, b| (signed_24(a) * signed_24(b)) as i32),
        "mul_hi_u32_u24" => binary(|a, b| ((unsigned_24(a) * unsigned_24(b)) >> 32) as u32),
        "mul_hi_i32_i24" => binary(|a, b| ((signed_24(a) * signed_24(b)) >> 32) as i32),
        "mad_u32_u24" => ternary(|a, b, c: u32| c.wrapping_add((unsigned_24(a) * unsigned_24(b)) as u32)),
        "mad_i32_i24" => ternary(|a, b, c: i32| c.wrapping_add((signed_24(a) * signed_24(b)) as i32)),
        "mad_u16" | "mad_i16" | "mad_legacy_u16" | "mad_legacy_i16" => {
            ternary(|a: u16, b: u16, c: u16| a.wrapping_mul(b).wrapping_add(c))
        }
        "mad_u32_u16" => ternary(|a: u16, b: u16, c: u32| c.wrapping_add(u32::from(a) * u32::from(b))),
        "mad_i32_i16" => ternary(|a: i16, b: i16, c: i32| c.wrapping_add(i32::from(a) * i32::from(b))),
        "mad_u64_u32" | "mad_co_u64_u32" => {
            ternary(|a: u32, b: u32, c: u64| c.overflowing_add(u64::from(a) * u64::from(b)))
        }
        // The flag is bit 64 of the sum.
        "mad_i64_i32" | "mad_co_i64_i32" => ternary(|a: i32, b: i32, c: i64| {
            let sum = i128::from(i64::from(a) * i64::from(b)) + i128::from(c);
            (sum as i64, sum < 0)
        }),
        "lerp_u8" => ternary(average_bytes),
        _ => {
            let distances = sum_of_distances(name)?;
            ternary(move |a, b, c: u32| c.wrapping_add(distances(a, b)))
        }
    })
}

/// The forms with `clamp`.
pub fn saturating(name: &str) -> Option<Operation> {
    Some(match name {
        "add_u32" | "add_nc_u32" => binary(u32::saturating_add),
        "sub_u32" | "sub_nc_u32" => binary(u32::saturating_sub),
        "subrev_u32" | "subrev_nc_u32" => binary(|a: u32, b: u32| b.saturating_sub(a)),
        "add_i32" | "add_nc_i32" => binary(i32::saturating_add),
        "sub_i32" | "sub_nc_i32" => binary(i32::saturating_sub),
        "add_u16" | "add_nc_u16" => binary(u16::saturating_add),
        "sub_u16" | "sub_nc_u16" => binary(u16::saturating_sub),
        "subrev_u16" => binary(|a: u16, b: u16| b.saturating_sub(a)),
        "add_i16" | "add_nc_i16" => binary(i16::saturating_add),
        "sub_i16" | "sub_nc_i16" => binary(i16::saturating_sub),
        "add_co_u32" => binary(|a: u32, b: u32| limited(a.overflowing_add(b), u32::MAX)),
        "sub_co_u32" => binary(|a: u32, b: u32| limited(a.overflowing_sub(b), 0)),
        "subrev_co_u32" => binary(|a: u32, b: u32| limited(b.overflowing_sub(a), 0)),
        "mul_u32_u24" => binary(|a, b| fit_u32(unsigned_24(a) * unsigned_24(b))),
        "mul_i32_i24" => binary(|a, b| fit_i32(signed_24(a) * signed_24(b))),
        "mad_u32_u24" => ternary(|a, b, c: u32| fit_u32(unsigned_24(a) * unsigned_24(b) + u64::from(c))),
        "mad_i32_i24" => ternary(|a, b, c: i32| fit_i32(signed_24(a) * signed_24(b) + i64::from(c))),
        "mad_u16" | "mad_legacy_u16" => ternary(|a: u16, b: u16, c: u16| a.saturating_mul(b).saturating_add(c)),
        "mad_i16" | "mad_legacy_i16" => ternary(|a: i16, b: i16, c: i16| {
            (i32::from(a) * i32::from(b) + i32::from(c)).clamp(i16::MIN.into(), i16::MAX.into()) as i16
        }),
        "mad_u32_u16" => ternary(|a: u16, b: u16, c: u32| c.saturating_add(u32::from(a) * u32::from(b))),
        "mad_i32_i16" => ternary(|a: i16, b: i16, c: i32| c.saturating_add(i32::from(a) * i32::from(b))),
        _ => {
            let distances = sum_of_distances(name)?;
            ternary(move |a, b, c: u32| c.saturating_add(distances(a, b)))
        }
    })
}
