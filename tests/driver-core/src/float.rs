//! IEEE 754 arithmetic in any format and rounding mode. Operands come as `f64`, which holds every format exactly.

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Format {
    exponent: u32,
    fraction: u32,
}

pub const F16: Format = Format { exponent: 5, fraction: 10 };
pub const BF16: Format = Format { exponent: 8, fraction: 7 };
/// In a register its 19 bits are at the top of 32.
pub const TF32: Format = Format { exponent: 8, fraction: 10 };
pub const F32: Format = Format { exponent: 8, fraction: 23 };
pub const F64: Format = Format { exponent: 11, fraction: 52 };

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// `±digits × 2^scale`, with `digits` below 2^127. An inexact result has its lowest bit set, far below the rounding
/// position.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    digits: u128,
    scale: i32,
}

impl Exact {
    fn of(value: f64) -> Self {
        let (field, fraction) = ((value.to_bits() >> 52 & 0x7FF) as i32, value.to_bits() & ((1 << 52) - 1));
        let digits = fraction | u64::from(field != 0) << 52;
        Self { negative: value.is_sign_negative(), digits: digits.into(), scale: field.max(1) - 1075 }
    }

    fn with_top_bit(self, bit: u32) -> Self {
        let shift = bit - self.digits.ilog2();
        Self { digits: self.digits << shift, scale: self.scale - shift as i32, ..self }
    }

    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let cancelled = Self { negative: rounding == Rounding::Down, digits: 0, scale: 0 };
        match (self.digits, other.digits) {
            (0, 0) if self.negative != other.negative => return cancelled,
            (_, 0) => return self,
            (0, _) => return other,
            _ => {}
        }
        let (a, b) = (self.with_top_bit(125), other.with_top_bit(125));
        let (large, small) = if (a.scale, a.digits) >= (b.scale, b.digits) { (a, b) } else { (b, a) };
        let shift = (large.scale - small.scale).min(127);
        let aligned = small.digits >> shift | u128::from(small.digits & ((1 << shift) - 1) != 0);
        let digits = if a.negative == b.negative { large.digits + aligned } else { large.digits - aligned };
        if digits == 0 { cancelled } else { Self { digits, ..large } }
    }
}

impl Format {
    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    /// The number of bits after the point.
    pub fn fraction(self) -> u32 {
        self.fraction
    }

    pub fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    /// The NaN that arithmetic gives.
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    pub fn infinity(self) -> u64 {
        ((1 << self.exponent) - 1) << self.fraction
    }

    pub fn bias(self) -> i32 {
        (1 << (self.exponent - 1)) - 1
    }

    /// Turns a subnormal into a zero of its sign.
    #[inline]
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 { bits & self.sign() } else { bits }
    }

    /// The number in the low bits of `bits`.
    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            F64 => f64::from_bits(bits),
            F16 => {
                let magnitude = match bits & 0x7FFF {
                    0x7C00 => f64::INFINITY,
                    0x7C01.. => f64::NAN,
                    subnormal @ ..0x400 => subnormal as f64 / f64::from(1 << 24),
                    normal => f64::from_bits((normal + ((1023 - 15) << 10)) << 42),
                };
                if bits & 0x8000 == 0 { magnitude } else { -magnitude }
            }
            _ => f32::from_bits((bits as u32) << (23 - self.fraction)).into(),
        }
    }

    fn pack(self, exact: Exact, rounding: Rounding) -> u64 {
        let Exact { negative, digits, scale } = exact;
        let sign = if negative { self.sign() } else { 0 };
        if digits == 0 {
            return sign;
        }
        let lowest = 1 - self.bias();
        let exponent = (digits.ilog2() as i32 + scale).max(lowest);
        let (kept, half, rest) = match exponent - self.fraction as i32 - scale {
            shift @ ..=0 => ((digits << -shift) as u64, false, false),
            128.. => (0, false, true),
            shift => ((digits >> shift) as u64, digits >> (shift - 1) & 1 == 1, digits & ((1 << (shift - 1)) - 1) != 0),
        };
        let outward = rounding == if negative { Rounding::Down } else { Rounding::Up };
        let (increment, overflows) = match rounding {
            Rounding::NearestEven => (half && (rest || kept & 1 == 1), true),
            Rounding::NearestAway => (half, true),
            _ => (outward && (half || rest), outward),
        };
        // An exponent that is far too large must not leave the word.
        let field = (exponent - lowest).min(2 * self.bias()) as u64;
        let magnitude = (field << self.fraction) + kept + u64::from(increment);
        sign | magnitude.min(self.infinity() - u64::from(!overflows))
    }

    #[inline]
    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        match value {
            _ if value.is_nan() => self.nan(),
            f64::INFINITY => self.infinity(),
            f64::NEG_INFINITY => self.sign() | self.infinity(),
            _ if self == F32 && rounding == Rounding::NearestEven => (value as f32).to_bits().into(),
            _ => self.pack(Exact::of(value), rounding),
        }
    }

    #[inline]
    pub fn nearest(self, value: f64) -> u64 {
        self.round(value, Rounding::NearestEven)
    }

    pub fn round_integer(self, value: i128, rounding: Rounding) -> u64 {
        self.pack(Exact { negative: value < 0, digits: value.unsigned_abs(), scale: 0 }, rounding)
    }

    pub fn fma(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        self.scaled_fma([a, b, c], 0, rounding)
    }

    /// `(a × b + c) × 2^scale`, rounded once.
    pub fn scaled_fma(self, [a, b, c]: [f64; 3], scale: i32, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return self.round(a.mul_add(b, c), rounding);
        }
        let (a, b) = (Exact::of(a), Exact::of(b));
        let product =
            Exact { negative: a.negative != b.negative, digits: a.digits * b.digits, scale: a.scale + b.scale };
        let sum = product.plus(Exact::of(c), rounding);
        self.pack(Exact { scale: sum.scale + scale, ..sum }, rounding)
    }

    pub fn add(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        self.fma(a, 1.0, b, rounding)
    }

    pub fn mul(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        self.fma(a, b, if a.is_sign_negative() == b.is_sign_negative() { 0.0 } else { -0.0 }, rounding)
    }

    pub fn div(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || !b.is_finite() || a == 0.0 || b == 0.0 {
            return self.round(a / b, rounding);
        }
        let (a, b) = (Exact::of(a).with_top_bit(125), Exact::of(b));
        let digits = (a.digits / b.digits) | u128::from(a.digits % b.digits != 0);
        self.pack(Exact { negative: a.negative != b.negative, digits, scale: a.scale - b.scale }, rounding)
    }

    pub fn sqrt(self, a: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || a <= 0.0 {
            return self.round(a.sqrt(), rounding);
        }
        let a = Exact::of(a).with_top_bit(124);
        let square = a.digits << (a.scale & 1);
        let root = square.isqrt();
        self.pack(Exact { digits: root | u128::from(root * root != square), scale: a.scale >> 1, ..a }, rounding)
    }
}
