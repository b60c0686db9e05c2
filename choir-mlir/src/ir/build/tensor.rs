//! The `tensor` dialect, and what tensors and memrefs have in common.

use super::Builder;
use crate::ir::{DYNAMIC, Op, Type, TypeExt, TypeLike, Value, ValueLike};

impl<'c> Builder<'c> {
    /// Each size of a tensor or a memref.
    pub fn shape(&self, shaped: Value<'c>) -> Vec<Value<'c>> {
        let ask = if shaped.r#type().is_tensor() { "tensor.dim" } else { "memref.dim" };
        let size = |(dim, fixed): (i64, Option<i64>)| match fixed {
            Some(size) => self.int("index", size),
            None => self.op(ask, &[shaped, self.int("index", dim)]).value("index"),
        };
        (0..).zip(shaped.r#type().shape()).map(size).collect()
    }

    /// A list of numbers, some of which are in the attribute `name` of `op`, and the others in `given`.
    pub fn mixed(&self, op: Op<'c>, name: &str, given: &[Value<'c>]) -> Vec<Value<'c>> {
        let mut given = given.iter().copied();
        let value = |number| if number == DYNAMIC { given.next() } else { Some(self.int("index", number)) };
        op.integers(name).unwrap_or_default().into_iter().flat_map(value).collect()
    }

    /// How many elements an array of these sizes has.
    pub fn count_of(&self, sizes: &[Value<'c>]) -> Value<'c> {
        sizes.iter().fold(self.int("index", 1), |product, size| self.arith("muli", product, *size))
    }

    /// A tensor of a static shape that is full of `value`.
    pub fn filled(&self, ty: Type<'c>, value: Value<'c>) -> Value<'c> {
        let empty = self.op("tensor.empty", &[]).value(ty);
        let fill = self.op("linalg.fill", &[]).segments(&[&[value], &[empty]]).gives(ty);
        let fill = fill.region(&[ty.element(); 2], "linalg.yield").add();
        self.fill(fill.blocks()[0], |elements| [elements[0]]);
        fill.output()
    }
}

/// Those of `sizes` that `ty` leaves open.
pub(crate) fn dynamic_sizes<'c>(ty: Type<'c>, sizes: &[Value<'c>]) -> Vec<Value<'c>> {
    ty.shape().into_iter().zip(sizes).filter(|(fixed, _)| fixed.is_none()).map(|(_, size)| *size).collect()
}
