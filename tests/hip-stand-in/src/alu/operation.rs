//! Turns a function of one lane's values into a loop over lanes.

use super::lane::{Lane, Type};
use crate::machine::Results;
use crate::machine::registers::Row;
use std::ops::Range;

/// The low and the high word of each source.
pub type Inputs<'a> = [[&'a Row; 2]; 4];

type Loop = Box<dyn Fn(&Inputs, &mut Results, Range<usize>) + Send + Sync>;

pub struct Operation {
    pub sources: [Option<Type>; 4],
    /// `None` if it gives only a flag.
    pub result: Option<Type>,
    pub gives_flag: bool,
    /// Its last source is its destination.
    pub accumulates: bool,
    /// It looks at a float's bits, whatever the mode says of denormals.
    pub keeps_denormals: bool,
    /// With `clamp` it gives the nearest integer that fits.
    pub saturates: bool,
    pub run: Loop,
}

impl Operation {
    pub fn accumulating(self) -> Self {
        Self { accumulates: true, ..self }
    }

    pub fn keeping_denormals(self) -> Self {
        Self { keeps_denormals: true, ..self }
    }

    pub fn saturating(self) -> Self {
        Self { saturates: true, ..self }
    }
}

/// A value, or a value and a flag such as a carry.
pub trait Outcome {
    type Value: Lane;
    const HAS_FLAG: bool;
    fn parts(self) -> (Self::Value, bool);
}

impl<T: Lane> Outcome for T {
    type Value = T;
    const HAS_FLAG: bool = false;

    #[inline(always)]
    fn parts(self) -> (T, bool) {
        (self, false)
    }
}

impl<T: Lane> Outcome for (T, bool) {
    type Value = T;
    const HAS_FLAG: bool = true;

    #[inline(always)]
    fn parts(self) -> Self {
        self
    }
}

#[inline(always)]
fn is_wide<T: Lane>() -> bool {
    const { matches!(T::TYPE, Some(Type::Unsigned(64) | Type::Signed(64) | Type::Float(_))) && size_of::<T>() == 8 }
}

#[inline(always)]
fn read<T: Lane>([low, high]: [&Row; 2], lane: usize) -> T {
    T::from_word(u64::from(low[lane]) | if is_wide::<T>() { u64::from(high[lane]) << 32 } else { 0 })
}

#[inline(always)]
pub fn each_lane<A: Lane, B: Lane, C: Lane, D: Lane, R: Outcome>(
    &[a, b, c, d]: &Inputs,
    results: &mut Results,
    lanes: Range<usize>,
    function: impl Fn(A, B, C, D) -> R,
) {
    for lane in lanes.start..lanes.end.min(64) {
        let (value, flag) = function(read(a, lane), read(b, lane), read(c, lane), read(d, lane)).parts();
        if R::Value::TYPE.is_some() {
            results.low[lane] = value.word() as u32;
        }
        if is_wide::<R::Value>() {
            results.high[lane] = (value.word() >> 32) as u32;
        }
        if R::HAS_FLAG {
            results.flag[lane] = u32::from(flag).wrapping_neg();
        }
    }
}

pub fn quaternary<A: Lane, B: Lane, C: Lane, D: Lane, R: Outcome>(
    function: impl Fn(A, B, C, D) -> R + Send + Sync + 'static,
) -> Operation {
    Operation {
        sources: [A::TYPE, B::TYPE, C::TYPE, D::TYPE],
        result: R::Value::TYPE,
        gives_flag: R::HAS_FLAG,
        accumulates: false,
        keeps_denormals: false,
        saturates: false,
        run: Box::new(move |inputs, results, lanes| each_lane(inputs, results, lanes, &function)),
    }
}

pub fn ternary<A: Lane, B: Lane, C: Lane, R: Outcome>(
    function: impl Fn(A, B, C) -> R + Send + Sync + 'static,
) -> Operation {
    quaternary(move |a, b, c, ()| function(a, b, c))
}

pub fn binary<A: Lane, B: Lane, R: Outcome>(function: impl Fn(A, B) -> R + Send + Sync + 'static) -> Operation {
    quaternary(move |a, b, (), ()| function(a, b))
}

pub fn unary<A: Lane, R: Outcome>(function: impl Fn(A) -> R + Send + Sync + 'static) -> Operation {
    quaternary(move |a, (), (), ()| function(a))
}
