//! The `vector` dialect, for vectors of one dimension.

use super::Builder;
use crate::ir::{TypeExt, Value, ValueLike, join};
use std::ops::Range;

impl<'c> Builder<'c> {
    /// As [`Self::elements`], for a vector of `index` too.
    pub fn lanes(&self, vector: Value<'c>) -> Vec<Value<'c>> {
        let ty = vector.r#type();
        let lane = |lane: u32| self.op("vector.extract", &[vector]).i64s("static_position", &[lane.into()]);
        (0..ty.lanes()).map(|number| lane(number).value(ty.element())).collect()
    }

    /// A vector that has `scalar` in each of so many lanes.
    pub fn splat(&self, scalar: Value<'c>, lanes: i64) -> Value<'c> {
        self.cast("vector.broadcast", scalar, &format!("vector<{lanes}x{}>", scalar.r#type()))
    }

    /// A vector of integers, each of which is its lane's number.
    pub fn lane_numbers(&self, element: &str, lanes: i64) -> Value<'c> {
        let ty = format!("vector<{lanes}x{element}>");
        self.op("arith.constant", &[]).set("value", &format!("dense<[{}]> : {ty}", join(0..lanes))).value(&ty)
    }

    /// Loads neighbours from a memref of one dimension.
    pub fn read_vector(&self, memref: Value<'c>, first: Value<'c>, lanes: i64) -> Value<'c> {
        self.op("vector.load", &[memref, first]).value(&format!("vector<{lanes}x{}>", memref.r#type().element()))
    }

    /// A shorter vector of some of its lanes.
    pub fn slice(&self, vector: Value<'c>, lanes: Range<i64>) -> Value<'c> {
        let ty = format!("vector<{}x{}>", lanes.end - lanes.start, vector.r#type().element());
        self.op("vector.shuffle", &[vector, vector]).i64s("mask", &Vec::from_iter(lanes)).value(&ty)
    }
}
