//! Moves, logic, shifts and fields of bits.

use super::operation::{Operation, binary, ternary, unary};

/// What a search for a bit gives if there is none.
const NOT_FOUND: u32 = u32::MAX;

fn position(count: u32) -> u32 {
    if count == 32 { NOT_FOUND } else { count }
}

fn ones(count: u32) -> u32 {
    (1 << (count % 32)) - 1
}

fn joined(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn signed_field(value: i32, start: u32, width: u32) -> i32 {
    match width % 32 {
        0 => 0,
        width => value.wrapping_shr(start) << (32 - width) >> (32 - width),
    }
}

fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let bytes = joined(high, low).to_le_bytes();
    u32::from_le_bytes(selectors.to_le_bytes().map(|selector| match usize::from(selector) {
        index @ ..8 => bytes[index],
        // The sign of one of the four halves.
        index @ 8..12 => (bytes[2 * (index - 8) + 1].cast_signed() >> 7).cast_unsigned(),
        12 => 0,
        _ => 0xFF,
    }))
}

/// `v_bitop3`: the three sources' bits index the table, with the first as the highest.
pub fn truth_table(table: u8, is_half: bool) -> Operation {
    let look_up = move |a: u32, b: u32, c: u32| {
        let matching = |word: u32, is_set: bool| if is_set { word } else { !word };
        let row = |index: u8| matching(a, index & 4 != 0) & matching(b, index & 2 != 0) & matching(c, index & 1 != 0);
        (0..8).filter(|index| table >> index & 1 == 1).fold(0, |all, index| all | row(index))
    };
    if is_half {
        ternary(move |a: u16, b: u16, c: u16| look_up(a.into(), b.into(), c.into()) as u16)
    } else {
        ternary(look_up)
    }
}

pub fn find(name: &str) -> Option<Operation> {
    Some(match name {
        "mov_b16" => unary(|a: u16| a),
        "mov_b32" | "accvgpr_mov_b32" | "accvgpr_read_b32" | "accvgpr_write_b32" => unary(|a: u32| a),
        "mov_b64" => unary(|a: u64| a),
        "cndmask_b16" => ternary(|a: u16, b: u16, is_set: bool| if is_set { b } else { a }),
        "cndmask_b32" => ternary(|a: u32, b: u32, is_set: bool| if is_set { b } else { a }),

        "not_b16" => unary(|a: u16| !a),
        "and_b16" => binary(|a: u16, b: u16| a & b),
        "or_b16" => binary(|a: u16, b: u16| a | b),
        "xor_b16" => binary(|a: u16, b: u16| a ^ b),
        "not_b32" => unary(|a: u32| !a),
        "and_b32" => binary(|a: u32, b: u32| a & b),
        "or_b32" => binary(|a: u32, b: u32| a | b),
        "xor_b32" => binary(|a: u32, b: u32| a ^ b),
        "xnor_b32" => binary(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => ternary(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => ternary(|a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => ternary(|a: u32, b: u32, c: u32| a.wrapping_shl(b) | c),
        "bfi_b32" => ternary(|mask: u32, a: u32, b: u32| mask & a | !mask & b),

        "lshlrev_b16" => binary(|count: u16, a: u16| a.wrapping_shl(count.into())),
        "lshrrev_b16" => binary(|count: u16, a: u16| a.wrapping_shr(count.into())),
        "ashrrev_i16" => binary(|count: u16, a: i16| a.wrapping_shr(count.into())),
        "lshlrev_b32" => binary(|count: u32, a: u32| a.wrapping_shl(count)),
        "lshrrev_b32" => binary(|count: u32, a: u32| a.wrapping_shr(count)),
        "ashrrev_i32" => binary(|count: u32, a: i32| a.wrapping_shr(count)),
        "lshlrev_b64" => binary(|count: u32, a: u64| a.wrapping_shl(count)),
        "lshrrev_b64" => binary(|count: u32, a: u64| a.wrapping_shr(count)),
        "ashrrev_i64" => binary(|count: u32, a: i64| a.wrapping_shr(count)),
        // Of the count only the low bits matter, and gfx11 can take them from either half of a register.
        "alignbit_b32" => ternary(|high, low, count: u16| (joined(high, low) >> (count % 32)) as u32),
        "alignbyte_b32" => ternary(|high, low, count: u16| (joined(high, low) >> (count % 4 * 8)) as u32),

        "bfe_u32" => ternary(|a: u32, start: u32, width: u32| a.wrapping_shr(start) & ones(width)),
        "bfe_i32" => ternary(signed_field),
        "bfm_b32" => binary(|width: u32, start: u32| ones(width).wrapping_shl(start)),
        "bfrev_b32" => unary(u32::reverse_bits),
        "perm_b32" => ternary(permute_bytes),
        "bcnt_u32_b32" => binary(|a: u32, b: u32| a.count_ones().wrapping_add(b)),
        "ffbh_u32" | "clz_i32_u32" => unary(|a: u32| position(a.leading_zeros())),
        "ffbl_b32" | "ctz_i32_b32" => unary(|a: u32| position(a.trailing_zeros())),
        "ffbh_i32" | "cls_i32" => unary(|a: i32| position((a ^ a >> 31).leading_zeros())),
        "prng_b32" => unary(|a: u32| a << 1 ^ if a >> 31 == 1 { 197 } else { 0 }),
        _ => return None,
    })
}
