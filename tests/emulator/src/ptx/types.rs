//! PTX's fundamental types.

use super::Literal;
use crate::float::{self, Format};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Class {
    Bits,
    Unsigned,
    Signed,
    Float(Format),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Type {
    pub class: Class,
    /// Of one element. A predicate has 1.
    pub bits: u32,
    /// Two elements share a register.
    pub packed: bool,
}

impl Type {
    pub const PRED: Self = Self::bits(1);
    pub const B32: Self = Self::bits(32);
    pub const B64: Self = Self::bits(64);

    pub const fn bits(bits: u32) -> Self {
        Self { class: Class::Bits, bits, packed: false }
    }

    pub fn named(name: &str) -> Option<Self> {
        let (class, bits) = match name.strip_suffix("x2").unwrap_or(name) {
            "pred" => (Class::Bits, 1),
            "f16" => (Class::Float(float::F16), 16),
            "bf16" => (Class::Float(float::BF16), 16),
            "tf32" => (Class::Float(float::TF32), 32),
            "f32" => (Class::Float(float::F32), 32),
            "f64" => (Class::Float(float::F64), 64),
            integer => {
                let class = match integer.split_at_checked(1)?.0 {
                    "b" => Class::Bits,
                    "u" => Class::Unsigned,
                    "s" => Class::Signed,
                    _ => return None,
                };
                (class, integer[1..].parse().ok().filter(|bits| [8, 16, 32, 64].contains(bits))?)
            }
        };
        let packed = name.ends_with("x2");
        (!packed || bits == 16 || name == "f32x2").then_some(Self { class, bits, packed })
    }

    /// Of the whole register.
    pub fn width(self) -> u32 {
        self.bits << u32::from(self.packed)
    }

    pub fn size(self) -> usize {
        self.width().div_ceil(8) as usize
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    pub fn format(self) -> Option<Format> {
        if let Class::Float(format) = self.class { Some(format) } else { None }
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// Extends one element to 64 bits. A register's bits past its type are arbitrary, so readers go through this.
    #[inline]
    pub fn extend(self, value: u64) -> u64 {
        let spare = 64 - self.bits;
        if self.is_signed() { ((value << spare) as i64 >> spare) as u64 } else { value << spare >> spare }
    }

    /// One integer element as a number.
    #[inline]
    pub fn integer(self, value: u64) -> i128 {
        if self.is_signed() { (self.extend(value) as i64).into() } else { self.extend(value).into() }
    }

    pub fn saturate(self, value: i128) -> u64 {
        let lowest = if self.is_signed() { -(1 << (self.bits - 1)) } else { 0 };
        value.clamp(lowest, lowest + i128::from(self.mask())) as u64
    }

    /// A float literal takes the size of its use.
    pub fn encode(self, literal: Literal) -> u64 {
        match (literal, self.format()) {
            (Literal::F64(bits), Some(format)) if format != float::F64 => format.nearest(f64::from_bits(bits)),
            (Literal::F32(bits), Some(float::F64)) => f64::from(f32::from_bits(bits)).to_bits(),
            (Literal::Integer(value), _) if self == Self::PRED => u64::from(value != 0),
            (Literal::Integer(bits) | Literal::F64(bits), _) => bits,
            (Literal::F32(bits), _) => bits.into(),
        }
    }
}
