//! What `f32` and `f64` have in common, so that one algorithm serves both.

use crate::polynomials::Polynomials;
use core::ops::{Add, Div, Mul, Neg, Sub};

pub trait Float:
    Copy
    + PartialOrd
    + Polynomials
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const ZERO: Self;
    const ONE: Self;
    /// Bits in the significand.
    const PRECISION: u32;
    /// 2 to this power overflows.
    const OVERFLOW: f64;
    /// 2 to this power rounds to zero.
    const UNDERFLOW: f64;
    /// Adding this rounds to an integer, and leaves it in the low bits.
    const ROUNDER: Self;
    /// The same, with twice the exponent's bias added for [`Float::scale`].
    const SCALER: Self;

    fn of(x: f64) -> Self;
    fn low_bits(self) -> u32;
    fn fma(self, factor: Self, addend: Self) -> Self;
    fn abs(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    fn sqrt(self) -> Self;
    fn trunc(self) -> Self;
    /// Unlike `min`, it keeps a NaN.
    fn at_most(self, limit: f64) -> Self;
    fn at_least(self, limit: f64) -> Self;

    /// Two normal powers of two whose product is `2^n`, where `self` is `n + SCALER`.
    fn halves(self) -> (Self, Self);
    /// `2^n`, which must be normal, where `self` is `n + SCALER`.
    fn power(self) -> Self;

    /// `self * 2^n`, where `biased` is `n + SCALER`. It overflows and underflows as a product does.
    fn scale(self, biased: Self) -> Self {
        let (first, second) = biased.halves();
        self * first * second
    }

    #[inline(always)]
    fn polynomial(self, coefficients: &[Self]) -> Self {
        coefficients.iter().rev().copied().reduce(|sum, next| sum.fma(self, next)).unwrap_or(Self::ZERO)
    }

    /// `x + x³ P(x²)`
    #[inline(always)]
    fn odd_series(self, coefficients: &[Self]) -> Self {
        let square = self * self;
        (square.polynomial(coefficients) * square).fma(self, self)
    }
}

// The build turns these `libm` functions into LLVM's intrinsics.
macro_rules! float {
    ($float:ident, $bits:ty, $fma:ident, $sqrt:ident, $trunc:ident, $minimum:ident, $maximum:ident) => {
        impl Float for $float {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const PRECISION: u32 = Self::MANTISSA_DIGITS;
            const OVERFLOW: f64 = Self::MAX_EXP as f64;
            const UNDERFLOW: f64 = Self::MIN_EXP as f64 - Self::PRECISION as f64 - 2.0;
            const ROUNDER: Self = (3u64 << (Self::PRECISION - 2)) as Self;
            const SCALER: Self = Self::ROUNDER + 2.0 * (Self::MAX_EXP - 1) as Self;

            fn of(x: f64) -> Self {
                x as Self
            }
            fn low_bits(self) -> u32 {
                self.to_bits() as u32
            }
            fn fma(self, factor: Self, addend: Self) -> Self {
                libm::$fma(self, factor, addend)
            }
            fn abs(self) -> Self {
                self.abs()
            }
            fn copysign(self, sign: Self) -> Self {
                self.copysign(sign)
            }
            fn sqrt(self) -> Self {
                libm::$sqrt(self)
            }
            fn trunc(self) -> Self {
                libm::$trunc(self)
            }
            fn at_most(self, limit: f64) -> Self {
                libm::$minimum(self, limit as Self)
            }
            fn at_least(self, limit: f64) -> Self {
                libm::$maximum(self, limit as Self)
            }
            fn halves(self) -> (Self, Self) {
                let first = self.to_bits() << (Self::PRECISION - 2) & <$bits>::MAX << (Self::PRECISION - 1);
                let second = (self.to_bits() << (Self::PRECISION - 1)).wrapping_sub(first);
                (Self::from_bits(first), Self::from_bits(second))
            }
            fn power(self) -> Self {
                Self::from_bits((self.to_bits() << (Self::PRECISION - 1)).wrapping_sub(Self::ONE.to_bits()))
            }
        }
    };
}

float!(f32, u32, fmaf, sqrtf, truncf, fminimumf, fmaximumf);
float!(f64, u64, fma, sqrt, trunc, fminimum, fmaximum);
