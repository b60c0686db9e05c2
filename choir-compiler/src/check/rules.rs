//! The findings that need nothing of the runtime. Each becomes a panic.

use super::marks::{self, REQUIRE};
use crate::ir::{Builder, Value};
use choir_abi::{Piece, ValueKind};

#[derive(Clone, Copy)]
pub enum Rule {
    Index,
    Range,
    Axis,
    Local,
    Overflow,
    Division,
}

impl Rule {
    const ALL: [Self; 6] = [Self::Index, Self::Range, Self::Axis, Self::Local, Self::Overflow, Self::Division];

    pub(super) fn numbered(number: i64) -> Option<Self> {
        Self::ALL.get(number as usize).copied()
    }

    /// Marks that `holds` must. The message shows the `values`, each of 64 bits.
    pub(super) fn require(self, b: &Builder, holds: Value, values: &[Value]) {
        let values = values.iter().copied().chain(std::iter::repeat(b.i64(0))).take(3);
        marks::call(b, REQUIRE, b.void(), &Vec::from_iter([b.i32(self as u32), holds].into_iter().chain(values)));
    }

    pub(super) fn message(self) -> Vec<Piece> {
        let template = match self {
            Self::Index => "an unchecked index is out of bounds: the len is {} but the index is {}",
            Self::Range => "the unchecked range {}..{} is out of bounds for a length of {}",
            Self::Axis => "index {} is out of bounds for axis {} of size {}",
            Self::Local => "an access of {} bytes at offset {} is out of bounds for a variable of {} bytes",
            Self::Overflow => "the operation overflows, though its flags say that it does not",
            Self::Division => "an integer is divided by zero, or the quotient overflows",
        };
        let number = || Piece::Value(ValueKind::Signed(64), "{}".into());
        let pieces = template.split("{}").flat_map(|text| [number(), Piece::Text(text.into())]);
        [Piece::Finding].into_iter().chain(pieces.skip(1)).collect()
    }
}
