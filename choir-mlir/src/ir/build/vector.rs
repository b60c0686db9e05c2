//! The `vector` dialect, for vectors of one dimension.

use super::Builder;
use crate::ir::{TypeExt, Value, ValueLike};
use std::ops::Range;

impl<'c> Builder<'c> {
    /// As [`Self::elements`], for a vector of `index` too.
    pub fn lanes(&self, vector: Value<'c>) -> Vec<Value<'c>> {
        let ty = vector.r#type();
        let lane = |lane: u32| self.op("vector.extract", &[vector]).i64s("static_position", &[lane.into()]);
        (0..ty.lanes()).map(|number| lane(number).value(ty.element())).collect()
    }

    /// A shorter vector of some of its lanes.
    pub fn slice(&self, vector: Value<'c>, lanes: Range<i64>) -> Value<'c> {
        let ty = format!("vector<{}x{}>", lanes.end - lanes.start, vector.r#type().element());
        self.op("vector.shuffle", &[vector, vector]).i64s("mask", &Vec::from_iter(lanes)).value(&ty)
    }
}
