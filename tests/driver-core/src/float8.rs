//! The 8-bit floats of the Open Compute Project.

const SIGN: u8 = 0x80;
pub const NAN: u8 = 0x7F;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Float8 {
    E4M3,
    E5M2,
}

impl Float8 {
    fn greatest(self) -> u8 {
        if self == Self::E4M3 { 0x7E } else { 0x7B }
    }

    pub fn value(self, bits: u8) -> f64 {
        let (places, bias) = if self == Self::E4M3 { (3, 7) } else { (2, 15) };
        let size = bits & !SIGN;
        let (field, fraction) = (i32::from(size >> places), size & ((1 << places) - 1));
        let digits = f64::from(fraction | u8::from(field != 0) << places);
        let magnitude = match (self, size) {
            _ if size <= self.greatest() => digits * 2f64.powi(field.max(1) - bias - places),
            (Self::E5M2, 0x7C) => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & SIGN == 0 { magnitude } else { -magnitude }
    }

    /// The nearest finite number, and of two the even one.
    pub fn saturated(self, value: f64) -> u8 {
        if value.is_nan() {
            return NAN;
        }
        let passes = |&lower: &u8| {
            let middle = (self.value(lower) + self.value(lower + 1)) / 2.0;
            value.abs() > middle || value.abs() == middle && lower % 2 == 1
        };
        (0..self.greatest()).take_while(passes).count() as u8 | if value.is_sign_negative() { SIGN } else { 0 }
    }

    /// What is past the greatest number gives a NaN, so that code which relies on saturation is found out.
    pub fn unsaturated(self, value: f64) -> u8 {
        if value.abs() <= self.value(self.greatest()) { self.saturated(value) } else { NAN }
    }
}
