//! Logic, shifts and bit fields.

use super::Decoder;
use crate::failure::Result;
use crate::ptx::Type;

const B32: Type = Type::B32;

fn ones(count: u64) -> u64 {
    ((1u128 << count.min(64)) - 1) as u64
}

fn join(low: u64, high: u64) -> u64 {
    high << 32 | B32.extend(low)
}

impl Decoder<'_, '_> {
    pub(super) fn bits(&mut self, name: &str) -> Result {
        let ty = self.ty()?;
        let width = u64::from(ty.bits);
        match name {
            "and" => self.map(ty, [ty; 2], |[a, b]| a & b),
            "or" => self.map(ty, [ty; 2], |[a, b]| a | b),
            "xor" => self.map(ty, [ty; 2], |[a, b]| a ^ b),
            "not" => self.map(ty, [ty], |[a]| !a),
            "cnot" => self.map(ty, [ty], move |[a]| (ty.extend(a) == 0).into()),
            "shl" => self.map(ty, [ty, B32], |[a, by]| a.unbounded_shl(by as u32)),
            "shr" if ty.is_signed() => {
                self.map(ty, [ty, B32], move |[a, by]| (ty.extend(a) as i64).unbounded_shr(by as u32) as u64)
            }
            "shr" => self.map(ty, [ty, B32], move |[a, by]| ty.extend(a).unbounded_shr(by as u32)),
            "shf" => {
                let (left, amount) = (self.required(&["l", "r"])? == "l", self.clamp_or_wrap()?);
                self.map(ty, [ty; 3], move |[a, b, by]| join(a, b) >> if left { 32 - amount(by) } else { amount(by) })
            }
            "bmsk" => {
                let amount = self.clamp_or_wrap()?;
                self.map(ty, [ty; 2], move |[start, len]| ones(amount(len)) << amount(start))
            }
            "szext" => {
                let amount = self.clamp_or_wrap()?;
                self.map(ty, [ty; 2], move |[a, len]| match amount(len) as u32 {
                    0 => 0,
                    bits => Type { bits, ..ty }.extend(a),
                })
            }
            "lop3" => self.map(ty, [ty; 4], |[a, b, c, table]| {
                let literal = |value: u64, wanted: u64| if wanted == 0 { !value } else { value };
                let term = |row: u64| literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1);
                (0..8).filter(|row| table >> row & 1 == 1).fold(0, |sum, row| sum | term(row))
            }),
            "prmt" => self.permute(),
            "popc" => self.map(B32, [ty], move |[a]| ty.extend(a).count_ones().into()),
            "clz" => self.map(B32, [ty], move |[a]| u64::from(ty.extend(a).leading_zeros()) - (64 - width)),
            "brev" => self.map(ty, [ty], move |[a]| a.reverse_bits() >> (64 - width)),
            "bfind" => {
                let as_shift = self.flag("shiftamt");
                self.map(B32, [ty], move |[a]| match (ty.integer(a).max(!ty.integer(a))).checked_ilog2() {
                    Some(bit) if as_shift => width - 1 - u64::from(bit),
                    Some(bit) => bit.into(),
                    None => u64::MAX,
                })
            }
            "bfe" => self.map(ty, [ty, B32, B32], move |[a, start, len]| match (len & 0xFF).min(64) as u32 {
                0 => 0,
                bits => Type { bits, ..ty }.extend((ty.integer(a) >> (start & 0xFF).min(64)) as u64),
            }),
            "bfi" => self.map(ty, [ty, ty, B32, B32], |[field, base, start, len]| {
                let place = |bits: u64| bits.unbounded_shl(start as u32 & 0xFF);
                base & !place(ones(len & 0xFF)) | place(field & ones(len & 0xFF))
            }),
            _ => self.map(ty, [ty; 3], |[mask, base, nth]| nth_set_bit(mask as u32, base as u32, nth as i32).into()),
        }
    }

    fn clamp_or_wrap(&mut self) -> Result<impl Fn(u64) -> u64 + use<>> {
        let clamps = self.required(&["clamp", "wrap"])? == "clamp";
        Ok(move |amount| if clamps { B32.extend(amount).min(32) } else { amount & 31 })
    }

    fn permute(&mut self) -> Result {
        // A mode is a table of ordinary selectors.
        let selectors = self.choice(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"]).map(|mode| match mode {
            "f4e" => [0x3210, 0x4321, 0x5432, 0x6543],
            "b4e" => [0x5670, 0x6701, 0x7012, 0x0123],
            "rc8" => [0x0000, 0x1111, 0x2222, 0x3333],
            "ecl" => [0x3210, 0x3211, 0x3222, 0x3333],
            "ecr" => [0x0000, 0x1110, 0x2210, 0x3210],
            _ => [0x1010, 0x3232, 0x1010, 0x3232],
        });
        self.map(B32, [B32; 3], move |[a, b, c]| {
            let (bytes, selector) = (join(a, b).to_le_bytes(), selectors.map_or(c, |table| table[c as usize % 4]));
            let pick = |index: usize| {
                let nibble = selector as usize >> (4 * index);
                if nibble & 8 == 0 { bytes[nibble % 8] } else { (bytes[nibble % 8] as i8 >> 7) as u8 }
            };
            u32::from_le_bytes(std::array::from_fn(pick)).into()
        })
    }
}

/// Counts up from `base`, or down if `nth` is negative.
fn nth_set_bit(mask: u32, base: u32, nth: i32) -> u32 {
    let mut set = (0..32).filter(|bit| mask >> bit & 1 == 1);
    let found = match nth {
        0 => set.find(|&bit| bit == base),
        1.. => set.filter(|&bit| bit >= base).nth(nth as usize - 1),
        _ => set.rev().filter(|&bit| bit <= base).nth(nth.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(u32::MAX)
}
