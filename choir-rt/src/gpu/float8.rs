//! The 8-bit floats of the Open Compute Project. Their conversions give the same bits on the host and on every target.

use super::target;
use crate::kernel::glue::identity_of;
use core::cmp::Ordering;
use core::fmt;

mod op {
    operations! {
        safe fn pure_target_has_float8() -> u32;
        safe fn pure_math_e4m3_narrow(value: f32) -> u32;
        safe fn pure_math_e5m2_narrow(value: f32) -> u32;
        safe fn pure_math_e4m3_widen(bits: u32) -> f32;
        safe fn pure_math_e5m2_widen(bits: u32) -> f32;
    }
}

const SIGN: u8 = 0x80;
/// The NaNs that NVIDIA's instructions give.
const NAN: u8 = 0x7f;
const WIDE_NAN: u32 = 0x7fff_ffff;
const WIDE_FRACTION: u32 = 23;
const WIDE_BIAS: u32 = 127;

fn is_native() -> bool {
    cfg!(choir_device) && op::pure_target_has_float8() != 0
}

/// Its methods work on numbers with no sign.
#[derive(Clone, Copy)]
struct Format {
    fraction: u32,
    bias: u32,
    greatest: u8,
}

impl Format {
    /// The bits that `f32` has more.
    const fn extra(self) -> u32 {
        WIDE_FRACTION - self.fraction
    }

    const fn bias_difference(self) -> u32 {
        (WIDE_BIAS - self.bias) << WIDE_FRACTION
    }

    /// The power of two whose last place is the least subnormal number.
    const fn anchor(self) -> f32 {
        f32::from_bits(self.bias_difference() + ((self.extra() + 1) << WIDE_FRACTION))
    }

    const fn widen_normal(self, bits: u8) -> f32 {
        f32::from_bits(((bits as u32) << self.extra()) + self.bias_difference())
    }

    fn widen(self, bits: u8) -> f32 {
        if bits > self.greatest {
            f32::INFINITY
        } else if bits >> self.fraction != 0 {
            self.widen_normal(bits)
        } else {
            f32::from_bits(self.anchor().to_bits() | u32::from(bits)) - self.anchor()
        }
    }

    /// `value` is in range.
    fn narrow(self, value: f32) -> u32 {
        if value < self.widen_normal(1 << self.fraction) {
            // The sum is rounded at just that place.
            return (value + self.anchor()).to_bits();
        }
        let is_odd = value.to_bits() >> self.extra() & 1;
        let under_half = (1 << (self.extra() - 1)) - 1;
        (value.to_bits() - self.bias_difference() + under_half + is_odd) >> self.extra()
    }
}

macro_rules! float8 {
    ($(#[$doc:meta])* $name:ident = $format:expr, first_nan $first_nan:literal, $narrow:ident, $widen:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            const FORMAT: Format = $format;
            /// Zero.
            pub const ZERO: Self = Self(0);
            /// One.
            pub const ONE: Self = Self((Self::FORMAT.bias << Self::FORMAT.fraction) as u8);
            /// The greatest finite value.
            pub const MAX: Self = Self(Self::FORMAT.greatest);
            /// The least finite value.
            pub const MIN: Self = Self(Self::FORMAT.greatest | SIGN);
            /// The least positive value that is not subnormal.
            pub const MIN_POSITIVE: Self = Self(1 << Self::FORMAT.fraction);
            /// What [`Self::from_f32`] makes of every NaN.
            pub const NAN: Self = Self(NAN);

            /// The value that has these bits.
            #[inline]
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// Its bits.
            #[inline]
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// Whether it is not a number.
            #[inline]
            pub const fn is_nan(self) -> bool {
                self.0 & !SIGN >= $first_nan
            }

            /// Rounds to nearest, and a tie to even. What is too large, an infinity too, gives [`Self::MAX`] or
            /// [`Self::MIN`].
            #[inline]
            pub fn from_f32(value: f32) -> Self {
                if is_native() && target::is_nvidia() {
                    return Self(op::$narrow(value) as u8);
                }
                let greatest = Self::FORMAT.widen_normal(Self::FORMAT.greatest);
                let size = f32::from_bits(value.abs().to_bits().min(greatest.to_bits()));
                let rounded = if is_native() { op::$narrow(size) } else { Self::FORMAT.narrow(size) };
                if value.is_nan() { Self::NAN } else { Self(rounded as u8 | (value.to_bits() >> 24) as u8 & SIGN) }
            }

            /// The same value. Every NaN gives one positive NaN.
            #[inline]
            pub fn to_f32(self) -> f32 {
                if is_native() && (target::is_nvidia() || !self.is_nan()) {
                    return op::$widen(self.0.into());
                }
                let size = Self::FORMAT.widen(self.0 & !SIGN).to_bits();
                f32::from_bits(if self.is_nan() { WIDE_NAN } else { size | u32::from(self.0 & SIGN) << 24 })
            }
        }

        impl From<$name> for f32 {
            #[inline]
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl core::ops::Neg for $name {
            type Output = Self;

            #[inline]
            fn neg(self) -> Self {
                Self(self.0 ^ SIGN)
            }
        }

        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }

        // SAFETY: it is one byte, and any byte is a value.
        unsafe impl bytemuck::Zeroable for $name {}
        // SAFETY: as for `Zeroable`.
        unsafe impl bytemuck::Pod for $name {}
        // SAFETY: a number holds no address.
        unsafe impl crate::DeviceCopy for $name {
            const IDENTITY: u64 = identity_of(stringify!($name), &[]);
        }
    };
}

float8! {
    /// A float with four bits of exponent and three of fraction. It reaches 448, and has no infinity.
    ///
    /// ```
    /// use choir_rt::F8E4M3;
    /// assert_eq!(F8E4M3::from_f32(3.3).to_f32(), 3.25);
    /// assert_eq!(F8E4M3::from_f32(1e6).to_f32(), 448.0);
    /// ```
    F8E4M3 = Format { fraction: 3, bias: 7, greatest: 0x7e }, first_nan 0x7f, pure_math_e4m3_narrow, pure_math_e4m3_widen
}

float8! {
    /// A float with five bits of exponent and two of fraction: the high byte of an `f16`. It reaches 57,344.
    ///
    /// ```
    /// assert_eq!(choir_rt::F8E5M2::from_f32(3.3).to_f32(), 3.5);
    /// ```
    F8E5M2 = Format { fraction: 2, bias: 15, greatest: 0x7b }, first_nan 0x7d, pure_math_e5m2_narrow, pure_math_e5m2_widen
}

impl F8E5M2 {
    /// Infinity, which no conversion gives.
    pub const INFINITY: Self = Self(0x7c);
}
