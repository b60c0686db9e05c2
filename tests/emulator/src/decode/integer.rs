//! Integer arithmetic.

use super::Decoder;
use crate::failure::{Result, invalid};
use crate::machine::program::{CARRY, SINK};
use crate::ptx::{Class, Type};

/// The upper half of the product of two elements.
fn high(ty: Type, a: u64, b: u64) -> u64 {
    (ty.integer(a).wrapping_mul(ty.integer(b)) >> ty.bits) as u64
}

impl Decoder<'_, '_> {
    pub(super) fn integer(&mut self, name: &str) -> Result {
        let ty = self.ty()?;
        if !matches!(ty.class, Class::Signed | Class::Unsigned) || ty.bits == 8 {
            return Err(invalid!("expected a signed or unsigned type"));
        }
        let sets_carry = self.flag("cc");
        if sets_carry || name.ends_with('c') {
            return self.with_carry(name, ty, sets_carry);
        }
        let number = move |value| ty.integer(value);
        match name {
            "add" if self.flag("sat") => self.map_elements(ty, move |[a, b]| ty.saturate(number(a) + number(b))),
            "sub" if self.flag("sat") => self.map_elements(ty, move |[a, b]| ty.saturate(number(a) - number(b))),
            "add" if ty.packed => self.map_pairs(ty, Box::new(|[a, b]| a.wrapping_add(b))),
            "add" => self.map(ty, [ty; 2], |[a, b]| a.wrapping_add(b)),
            "sub" => self.map_elements(ty, |[a, b]| a.wrapping_sub(b)),
            "neg" => self.map_elements(ty, |[a]| a.wrapping_neg()),
            "abs" => self.map_elements(ty, |[a]| (a as i64).unsigned_abs()),
            "min" | "max" => {
                let (wants_less, floor) = (name == "min", if self.flag("relu") { 0 } else { i128::MIN });
                self.map_elements(ty, move |[a, b]| {
                    number(if (number(a) < number(b)) == wants_less { a } else { b }).max(floor) as u64
                })
            }
            // Division by zero gives an unspecified value.
            "div" => self.map_elements(ty, move |[a, b]| number(a).checked_div(number(b)).unwrap_or(-1) as u64),
            "rem" => self.map_elements(ty, move |[a, b]| number(a).checked_rem(number(b)).unwrap_or(-1) as u64),
            "sad" => self.map_elements(ty, move |[a, b, c]| c.wrapping_add(number(a).abs_diff(number(b)) as u64)),
            _ => self.multiply(name, ty),
        }
    }

    fn multiply(&mut self, name: &str, ty: Type) -> Result {
        let part = self.required(&["lo", "hi", "wide"])?;
        if ty.packed || part == "wide" && ty.bits == 64 {
            return Err(invalid!("there is no such product"));
        }
        let result_type = Type::bits(if part == "wide" { 2 * ty.bits } else { ty.bits });
        let result = [self.result(0, result_type)?];
        let sources = if name.starts_with("mad") {
            self.sources(1, [ty, ty, result_type])?
        } else {
            let [a, b] = self.sources(1, [ty; 2])?;
            [a, b, self.constant(0)]
        };
        if name.ends_with("24") {
            let (narrow, shift) = (Type { bits: 24, ..ty }, if part == "hi" { 16 } else { 0 });
            let product = move |a, b| ((narrow.integer(a) * narrow.integer(b)) >> shift) as u64;
            self.compute(result, sources, move |[a, b, c]| [product(a, b).wrapping_add(c)]);
        } else if part == "hi" && self.flag("sat") {
            self.compute(result, sources, move |[a, b, c]| [ty.saturate(ty.integer(high(ty, a, b)) + ty.integer(c))]);
        } else if part == "hi" {
            self.compute(result, sources, move |[a, b, c]| [high(ty, a, b).wrapping_add(c)]);
        } else {
            self.compute(result, sources, move |[a, b, c]| [ty.extend(a).wrapping_mul(ty.extend(b)).wrapping_add(c)]);
        }
        Ok(())
    }

    fn with_carry(&mut self, name: &str, ty: Type, sets_carry: bool) -> Result {
        let results = [self.result(0, ty)?, if sets_carry { CARRY } else { SINK }];
        // A subtraction is `a + !b + 1`, so it sets the flag when nothing is borrowed. The manual does not say so,
        // but nvcc's 128-bit division follows `subc.cc` with `addc`.
        let subtracts = name.starts_with("sub");
        let carry = if name.ends_with('c') { CARRY } else { self.constant(subtracts.into()) };
        let [a, b] = match name.trim_end_matches('c') {
            "add" | "sub" => self.sources(1, [ty; 2])?,
            "mad" => {
                let (product, wants_high) = (self.temporary(), self.required(&["lo", "hi"])? == "hi");
                let [a, b, c] = self.sources(1, [ty; 3])?;
                self.compute([product], [a, b], move |[a, b]| {
                    [if wants_high { high(ty, a, b) } else { a.wrapping_mul(b) }]
                });
                [product, c]
            }
            _ => return Err(invalid!("it sets no carry")),
        };
        self.compute(results, [a, b, carry], move |[a, b, carry]| {
            let b = if subtracts { !b } else { b };
            let total = u128::from(a & ty.mask()) + u128::from(b & ty.mask()) + u128::from(carry & 1);
            [total as u64, (total >> ty.bits != 0).into()]
        });
        Ok(())
    }

    pub(super) fn dot_product(&mut self, name: &str) -> Result {
        let count = if name == "dp4a" { 4 } else { 2 };
        let skipped = if count == 2 && self.required(&["lo", "hi"])? == "hi" { 16 } else { 0 };
        let (left, right) = (Type { bits: 32 / count, ..self.ty()? }, Type { bits: 8, ..self.ty()? });
        self.map(Type::B32, [Type::B32; 3], move |[a, b, c]| {
            let product = |i| left.extend(a >> (i * left.bits)).wrapping_mul(right.extend(b >> (skipped + 8 * i)));
            (0..count).map(product).fold(c, u64::wrapping_add)
        })
    }
}
