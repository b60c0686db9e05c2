//! Arithmetic on sizes and indices, and loops over them. What is known at compile time stays known.

use crate::ir::{Builder, Value, ValueLike};
use std::ops::{Add, Div, Mul, Rem, Shl, Shr, Sub};

/// An `index`. Divisions and comparisons are unsigned.
#[derive(Clone, Copy)]
pub(super) struct Num<'c> {
    code: &'c Builder<'c>,
    form: Form<'c>,
}

#[derive(Clone, Copy)]
pub(super) enum Form<'c> {
    Known(i64),
    Computed(Value<'c>),
}

impl From<i64> for Form<'_> {
    fn from(number: i64) -> Self {
        Self::Known(number)
    }
}

impl<'c> From<Value<'c>> for Form<'c> {
    fn from(value: Value<'c>) -> Self {
        Self::Computed(value)
    }
}

impl<'c> From<Num<'c>> for Form<'c> {
    fn from(number: Num<'c>) -> Self {
        number.form
    }
}

/// What LLVM is to do with a loop.
#[derive(Clone, Copy)]
pub(super) enum Hint {
    Free,
    /// It stays as it is.
    Rolled,
    /// It has four rounds to a trip.
    ByFour,
}

impl Hint {
    fn annotation(self) -> Option<&'static str> {
        match self {
            Self::Free => None,
            Self::Rolled => Some("#llvm.loop_annotation<unroll = <disable = true>>"),
            Self::ByFour => Some("#llvm.loop_annotation<unroll = <count = 4 : i32>>"),
        }
    }
}

impl<'c> Num<'c> {
    pub fn new(code: &'c Builder<'c>, form: impl Into<Form<'c>>) -> Self {
        Self { code, form: form.into() }
    }

    /// Another number, at the same builder.
    pub fn like(self, form: impl Into<Form<'c>>) -> Self {
        Self::new(self.code, form)
    }

    pub fn known(self) -> Option<i64> {
        match self.form {
            Form::Known(number) => Some(number),
            Form::Computed(_) => None,
        }
    }

    pub fn value(self) -> Value<'c> {
        match self.form {
            Form::Known(number) => self.code.int("index", number),
            Form::Computed(value) => value,
        }
    }

    fn apply(self, name: &str, other: impl Into<Form<'c>>, fold: fn(i64, i64) -> Option<i64>) -> Self {
        let other = self.like(other);
        if let Some(result) = self.known().zip(other.known()).and_then(|(left, right)| fold(left, right)) {
            return self.like(result);
        }
        match (name, self.known(), other.known()) {
            ("addi" | "subi" | "shli" | "shrui", _, Some(0)) | ("muli" | "divui", _, Some(1)) => self,
            ("addi", Some(0), _) | ("muli", Some(1), _) => other,
            ("muli", Some(0), _) | ("muli", _, Some(0)) | ("remui", _, Some(1)) => self.like(0),
            _ => self.like(self.code.arith(name, self.value(), other.value())),
        }
    }

    pub fn min(self, other: impl Into<Form<'c>>) -> Self {
        self.apply("minui", other, |left, right| Some(left.min(right)))
    }

    pub fn max(self, other: impl Into<Form<'c>>) -> Self {
        self.apply("maxui", other, |left, right| Some(left.max(right)))
    }

    pub fn div_ceil(self, divisor: impl Into<Form<'c>>) -> Self {
        let divisor = self.like(divisor);
        (self + (divisor - 1)) / divisor
    }

    pub fn next_multiple_of(self, step: i64) -> Self {
        self.div_ceil(step) * step
    }

    /// The exponent of the first power of two that is no less, but at most `most`.
    pub fn log2_ceil(self, most: i64) -> Self {
        let below = self.max(1) - 1;
        (0..most).fold(self.like(0), |sum, exponent| sum + (below >> exponent).min(1))
    }

    /// An `i1`.
    pub fn is_below(self, other: impl Into<Form<'c>>) -> Value<'c> {
        self.code.compare("ult", self.value(), self.like(other).value())
    }

    /// An `i1`.
    pub fn is(self, other: impl Into<Form<'c>>) -> Value<'c> {
        self.code.compare("eq", self.value(), self.like(other).value())
    }

    /// Runs `body` on each number from this one up to `end`.
    pub fn up_to(self, end: impl Into<Form<'c>>, hint: Hint, body: impl FnOnce(Self)) {
        self.fold_up_to(end, hint, &[], |index, _| {
            body(index);
            Vec::new()
        });
    }

    /// The same, with a state that each round replaces.
    pub fn fold_up_to(
        self,
        end: impl Into<Form<'c>>,
        hint: Hint,
        state: &[Value<'c>],
        body: impl FnOnce(Self, &[Value<'c>]) -> Vec<Value<'c>>,
    ) -> Vec<Value<'c>> {
        let bounds = [self, self.like(end), self.like(1)].map(Self::value);
        let carried: Vec<_> = [&bounds[..1], state].concat().iter().map(ValueLike::r#type).collect();
        let repeat = self.code.op("scf.for", &bounds).operands(state).set_some("loop_annotation", hint.annotation());
        let repeat = repeat.gives_all(carried[1..].iter().copied()).region(&carried, "scf.yield").add();
        self.code.fill(repeat.blocks()[0], |arguments| body(self.like(arguments[0]), &arguments[1..]));
        repeat.results()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $name:literal $fold:expr;)*) => {$(
        impl<'c, T: Into<Form<'c>>> $operator<T> for Num<'c> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.apply($name, other, $fold)
            }
        }
    )*};
}

operators! {
    Add add "addi" i64::checked_add;
    Sub sub "subi" i64::checked_sub;
    Mul mul "muli" i64::checked_mul;
    Div div "divui" i64::checked_div;
    Rem rem "remui" i64::checked_rem;
    Shl shl "shli" |number, places| number.checked_shl(places as u32);
    Shr shr "shrui" |number, places| number.checked_shr(places as u32);
}
