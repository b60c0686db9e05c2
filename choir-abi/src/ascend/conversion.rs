//! How `tcvt` treats a value that its output's type cannot hold.

use crate::mlir::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub struct Conversion {
    pub rounding: Rounding,
    /// Whether saturation is asked for. Most conversions saturate unasked.
    pub saturates: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "codec", derive(serde::Serialize, serde::Deserialize))]
pub enum Rounding {
    TiesToEven,
    TiesAway,
    Down,
    Up,
    TowardZero,
    /// An inexact result gets an odd last digit.
    ToOdd,
}

impl Conversion {
    pub const DEFAULT: Self = Self { rounding: Rounding::TiesToEven, saturates: true };

    /// Whether a result out of range keeps its low bits.
    pub fn wraps(self, from: Scalar, to: Scalar) -> bool {
        let saturates_only_if_asked = matches!(
            (from, to),
            (Scalar::F32 | Scalar::F16 | Scalar::Signed(4), Scalar::Signed(2))
                | (Scalar::F16, Scalar::Signed(1) | Scalar::Unsigned(1))
        );
        saturates_only_if_asked && !self.saturates
    }
}
