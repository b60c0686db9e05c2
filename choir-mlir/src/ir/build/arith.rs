//! The `arith` dialect.

use super::Builder;
use crate::ir::{Attribute, ToType, TypeExt, TypeLike, Value, ValueLike};
use melior::ir::attribute::{DenseElementsAttribute, IntegerAttribute};

/// The predicates of `arith.cmpi` and of `arith.cmpf`, as they are numbered.
pub(crate) const INTEGER_PREDICATES: [&str; 10] = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
pub(crate) const FLOAT_PREDICATES: [&str; 15] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno"];

impl<'c> Builder<'c> {
    /// A constant integer or `index`, or a vector full of one.
    pub fn int(&self, ty: impl ToType<'c>, value: i64) -> Value<'c> {
        let ty = self.ty(ty);
        let one = Attribute::from(IntegerAttribute::new(ty.element(), value));
        let all = if ty.is_vector() { DenseElementsAttribute::splat(ty, one).into() } else { one };
        self.op("arith.constant", &[]).set("value", all).value(ty)
    }

    /// A constant float, from a decimal or from its bits in hexadecimal.
    pub fn float(&self, ty: &str, literal: &str) -> Value<'c> {
        self.op("arith.constant", &[]).set("value", &format!("{literal} : {ty}")).value(ty)
    }

    /// A binary operation.
    pub fn arith(&self, name: &str, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        self.op(&format!("arith.{name}"), &[left, right]).value(left.r#type())
    }

    /// The same, with a constant on the right.
    pub fn arith_by(&self, name: &str, left: Value<'c>, right: i64) -> Value<'c> {
        self.arith(name, left, self.int(left.r#type(), right))
    }

    pub fn compare(&self, predicate: &str, left: Value<'c>, right: Value<'c>) -> Value<'c> {
        let ty = left.r#type();
        let (name, predicates) = if ty.element().is_float() {
            ("arith.cmpf", &FLOAT_PREDICATES[..])
        } else {
            ("arith.cmpi", &INTEGER_PREDICATES[..])
        };
        let number = predicates.iter().position(|known| *known == predicate).expect("`arith` has this predicate");
        self.op(name, &[left, right]).i64("predicate", number as i64).value(ty.with_element("i1"))
    }

    pub fn compare_to(&self, predicate: &str, left: Value<'c>, right: i64) -> Value<'c> {
        self.compare(predicate, left, self.int(left.r#type(), right))
    }

    pub fn select(&self, condition: Value<'c>, then: Value<'c>, otherwise: Value<'c>) -> Value<'c> {
        self.op("arith.select", &[condition, then, otherwise]).value(then.r#type())
    }

    /// Truncates an integer, or extends it with zeros.
    pub fn resize(&self, value: Value<'c>, to: impl ToType<'c>) -> Value<'c> {
        let to = self.ty(to);
        self.cast(if value.r#type().bits() < to.bits() { "arith.extui" } else { "arith.trunci" }, value, to)
    }

    /// Widens or rounds a float.
    pub fn cast_float(&self, value: Value<'c>, to: impl ToType<'c>) -> Value<'c> {
        let to = self.ty(to);
        self.cast(if value.r#type().bits() < to.bits() { "arith.extf" } else { "arith.truncf" }, value, to)
    }

    /// An `index` as an `i32`.
    pub fn narrow_index(&self, index: Value<'c>) -> Value<'c> {
        self.cast("arith.index_castui", index, "i32")
    }
}
