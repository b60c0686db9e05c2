//! What AIR's passes build: arithmetic on indices that folds constants, and calls of the runtime.

use crate::ir::{Builder, New, Op, Value, ValueLike, constant, types};
use choir_compiler::Result;

pub(super) const POINTER: &str = "!llvm.ptr";

/// An `index`.
#[derive(Clone, Copy)]
pub(super) enum Number<'c> {
    Fixed(i64),
    Named(Value<'c>),
}

use Number::{Fixed, Named};

impl Number<'_> {
    pub(super) fn fixed(self) -> Option<i64> {
        if let Fixed(number) = self { Some(number) } else { None }
    }
}

impl<'c> Builder<'c> {
    pub(super) fn number(&self, value: Value<'c>) -> Number<'c> {
        constant(value).map_or(Named(value), Fixed)
    }

    pub(super) fn index(&self, number: Number<'c>) -> Value<'c> {
        match number {
            Fixed(number) => self.int("index", number),
            Named(name) => name,
        }
    }

    fn fold(&self, name: &str, left: Number<'c>, right: Number<'c>, fold: fn(i64, i64) -> Option<i64>) -> Number<'c> {
        let folded = left.fixed().zip(right.fixed()).and_then(|(left, right)| fold(left, right));
        folded.map_or_else(|| Named(self.arith(name, self.index(left), self.index(right))), Fixed)
    }

    pub(super) fn add(&self, left: Number<'c>, right: Number<'c>) -> Number<'c> {
        match (left, right) {
            (Fixed(0), other) | (other, Fixed(0)) => other,
            _ => self.fold("addi", left, right, i64::checked_add),
        }
    }

    pub(super) fn mul(&self, left: Number<'c>, right: Number<'c>) -> Number<'c> {
        match (left, right) {
            (Fixed(0), _) | (_, Fixed(0)) => Fixed(0),
            (Fixed(1), other) | (other, Fixed(1)) => other,
            _ => self.fold("muli", left, right, i64::checked_mul),
        }
    }

    pub(super) fn max(&self, left: Number<'c>, right: Number<'c>) -> Number<'c> {
        self.fold("maxsi", left, right, |left, right| Some(left.max(right)))
    }

    /// The quotient and the remainder of numbers that are not negative.
    pub(super) fn divide(&self, left: Number<'c>, right: Number<'c>) -> (Number<'c>, Number<'c>) {
        if let Fixed(1) = right {
            return (left, Fixed(0));
        }
        (self.fold("divui", left, right, i64::checked_div), self.fold("remui", left, right, i64::checked_rem))
    }

    pub(super) fn product(&self, numbers: impl IntoIterator<Item = Number<'c>>) -> Number<'c> {
        numbers.into_iter().fold(Fixed(1), |product, number| self.mul(product, number))
    }

    /// An error now if the numbers are known to break `left predicate right`, and an assertion if they are not known.
    ///
    /// The predicate is `eq`, `ule` or `ult`. `{left}` and `{right}` in the message stand for the numbers.
    pub(super) fn require(&self, left: Number<'c>, predicate: &str, right: Number<'c>, message: &str) -> Result<()> {
        let show = |number: Number<'c>| number.fixed().map_or("some".into(), |number| number.to_string());
        let message = message.replace("{left}", &show(left)).replace("{right}", &show(right));
        let (Fixed(left), Fixed(right)) = (left, right) else {
            self.assert(self.compare(predicate, self.index(left), self.index(right)), &message);
            return Ok(());
        };
        let (left, right) = (left as u64, right as u64);
        let holds = (left == right && predicate != "ult") || (left < right && predicate != "eq");
        if holds { Ok(()) } else { Err(self.place().error(message, "")) }
    }

    pub(super) fn each<T>(&self, bounds: [Number<'c>; 3], body: impl FnOnce(Number<'c>) -> T) -> T {
        self.count(bounds.map(|number| self.index(number)), |index| body(Named(index)))
    }

    /// Loops over a box, with the last index innermost.
    pub(super) fn nest<T>(&self, sizes: &[Number<'c>], outer: &[Number<'c>], body: &dyn Fn(&[Number<'c>]) -> T) -> T {
        let Some((&size, rest)) = sizes.split_first() else { return body(outer) };
        self.each([Fixed(0), size, Fixed(1)], |index| self.nest(rest, &[outer, &[index]].concat(), body))
    }

    /// Each goes to the very top, which is the order that mlir-air's tests expect.
    pub(super) fn declare_runtime(&self, function: &str, arguments: &[Value<'c>], result: Option<&str>) {
        Builder::before(self.place()).declare(function, || {
            let ty = format!("({}) -> ({})", types(arguments), result.unwrap_or_default());
            self.op("func.func", &[]).set("function_type", &ty).string("sym_visibility", "private").empty_region()
        });
    }

    /// Calls a function of the runtime that gives nothing.
    pub(super) fn tell_runtime(&self, function: &str, arguments: &[Value<'c>]) -> Op<'c> {
        self.declare_runtime(function, arguments, None);
        self.op("func.call", arguments).reference("callee", function).add()
    }

    pub(super) fn ask_runtime(&self, function: &str, arguments: &[Value<'c>], result: &str) -> Value<'c> {
        self.declare_runtime(function, arguments, Some(result));
        self.op("func.call", arguments).reference("callee", function).value(result)
    }
}

/// Erases an operation whose code is now before it. That runs to its end, so any token is ready at once.
pub(super) fn retire(op: Op<'_>) {
    let token = op.results().first().map(|token| New::like(op, "air.wait_all").value(token.r#type()));
    op.replace(token.as_slice());
}
