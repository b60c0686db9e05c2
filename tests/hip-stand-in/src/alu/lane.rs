//! The types that one lane computes with.

use choir_driver_core::float::{BF16, F16, F32, F64, Format};

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    /// The lane's bit in a mask.
    Flag,
    Unsigned(u32),
    Signed(u32),
    Float(Format),
    /// Two floats in a word.
    Pair(Format),
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Self::Flag => 1,
            Self::Unsigned(bits) | Self::Signed(bits) => bits,
            Self::Float(format) => format.bits(),
            Self::Pair(_) => 32,
        }
    }

    pub fn is_wide(self) -> bool {
        self.bits() == 64
    }
}

pub trait Lane: Copy + 'static {
    /// `None` for a source that an operation does not have.
    const TYPE: Option<Type>;
    /// From the low bits.
    fn from_word(word: u64) -> Self;
    /// With zeros above it.
    fn word(self) -> u64;
}

macro_rules! lane {
    ($($name:ty: $ty:expr, |$word:pat_param| $from:expr, |$value:pat_param| $to:expr;)*) => {$(
        impl Lane for $name {
            const TYPE: Option<Type> = $ty;

            #[inline(always)]
            fn from_word($word: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn word(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )*};
}

#[derive(Clone, Copy)]
pub struct Half(pub u16);

/// A `bf16`.
#[derive(Clone, Copy)]
pub struct Brain(pub u16);

lane! {
    (): None, |_| {}, |()| 0;
    bool: Some(Type::Flag), |word| word != 0, |value| value.into();
    u16: Some(Type::Unsigned(16)), |word| word as u16, |value| value.into();
    i16: Some(Type::Signed(16)), |word| word as i16, |value| value.cast_unsigned().into();
    u32: Some(Type::Unsigned(32)), |word| word as u32, |value| value.into();
    i32: Some(Type::Signed(32)), |word| word as i32, |value| value.cast_unsigned().into();
    u64: Some(Type::Unsigned(64)), |word| word, |value| value;
    i64: Some(Type::Signed(64)), |word| word as i64, |value| value.cast_unsigned();
    Half: Some(Type::Float(F16)), |word| Half(word as u16), |value| value.0.into();
    Brain: Some(Type::Float(BF16)), |word| Brain(word as u16), |value| value.0.into();
    f32: Some(Type::Float(F32)), |word| f32::from_bits(word as u32), |value| value.to_bits().into();
    f64: Some(Type::Float(F64)), |word| f64::from_bits(word), |value| value.to_bits();
}

impl<F: Float> Lane for [F; 2] {
    const TYPE: Option<Type> = Some(Type::Pair(F::FORMAT));

    fn from_word(word: u64) -> Self {
        [F::from_word(word), F::from_word(word >> 16)]
    }

    fn word(self) -> u64 {
        self[0].word() | self[1].word() << 16
    }
}

/// Arithmetic goes through `f64`. For the narrower types that has enough bits for one rounding to give the right sum,
/// product, quotient or root.
pub trait Float: Lane {
    const FORMAT: Format;
    fn wide(self) -> f64;
    fn nearest(value: f64) -> Self;

    fn magnitude(self) -> u64 {
        self.word() & (Self::FORMAT.sign() - 1)
    }

    /// As it is stored, with its bias.
    fn exponent(self) -> i32 {
        (self.magnitude() >> Self::FORMAT.fraction()) as i32
    }

    fn is_signalling(self) -> bool {
        self.magnitude() > Self::FORMAT.infinity() && self.word() != self.quiet().word()
    }

    /// For a NaN.
    fn quiet(self) -> Self {
        Self::from_word(self.word() | 1 << (Self::FORMAT.fraction() - 1))
    }

    fn flushed(self) -> Self {
        Self::from_word(Self::FORMAT.flush(self.word()))
    }
}

impl Float for f64 {
    const FORMAT: Format = F64;

    #[inline(always)]
    fn wide(self) -> f64 {
        self
    }

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}

impl Float for f32 {
    const FORMAT: Format = F32;

    #[inline(always)]
    fn wide(self) -> f64 {
        self.into()
    }

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

/// A NaN keeps its sign and the top of its payload, and becomes quiet.
#[inline(never)]
fn narrow(format: Format, value: f64) -> u16 {
    if !value.is_nan() {
        return format.nearest(value) as u16;
    }
    let payload = (value.quiet().word() & !F64.infinity() & !F64.sign()) >> (F64.fraction() - format.fraction());
    (if value.is_sign_negative() { format.sign() } else { 0 } | format.infinity() | payload) as u16
}

impl Float for Half {
    const FORMAT: Format = F16;

    #[inline(never)]
    fn wide(self) -> f64 {
        if self.magnitude() <= F16.infinity() {
            return F16.value(self.word());
        }
        let payload = self.quiet().magnitude() << (F64.fraction() - F16.fraction());
        f64::from_bits((self.word() & F16.sign()) << 48 | F64.infinity() | payload)
    }

    fn nearest(value: f64) -> Self {
        Self(narrow(F16, value))
    }
}

impl Float for Brain {
    const FORMAT: Format = BF16;

    fn wide(self) -> f64 {
        f32::from_word(self.word() << 16).into()
    }

    fn nearest(value: f64) -> Self {
        Self(narrow(BF16, value))
    }
}
