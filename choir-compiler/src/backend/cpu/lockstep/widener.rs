//! The new code, and what stands for each of the old values in it.

use super::strides::{Stride, Strides};
use crate::ir::{Block, Builder, Opcode::*, Predicate, Type, Value};
use std::collections::HashMap;

pub(super) struct Widener<'a> {
    pub b: Builder,
    pub strides: &'a Strides,
    /// The first lane of a value that has a stride, and else a vector.
    pub values: HashMap<Value, Value>,
    /// Where the group leaves its threads to the original loop.
    pub giving_up: Block,
}

impl Widener<'_> {
    /// A scalar or a vector, whichever the value is kept as.
    pub fn get(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    /// A stride, as a number of this type.
    pub fn step(&self, Stride { factor, scale }: Stride, ty: Type) -> Value {
        scale.map_or(ty.constant(factor), |scale| self.b.mul(self.b.resize(scale, ty, false), ty.constant(factor)))
    }

    pub fn vector(&self, value: Value) -> Value {
        let (b, kept, lanes) = (&self.b, self.get(value), self.strides.lanes);
        let ramp = |stride, ty: Type| b.mul(b.splat(self.step(stride, ty), lanes), ty.ramp(lanes, 1));
        match self.strides.of_value(value) {
            None => kept,
            Some(_) if self.strides.is_uniform(value) => b.splat(kept, lanes),
            Some(stride) if kept.ty().int_bits().is_some() => b.add(b.splat(kept, lanes), ramp(stride, kept.ty())),
            Some(stride) => b.step(b.int_type(8), kept, &[ramp(stride, b.int_type(64))]),
        }
    }

    /// A vector, unless the lanes agree.
    pub fn least(&self, value: Value) -> Value {
        if self.strides.is_uniform(value) { self.get(value) } else { self.vector(value) }
    }

    pub fn in_lane(&self, value: Value, lane: Value) -> Value {
        let (b, kept) = (&self.b, self.get(value));
        let offset = |stride, ty: Type| b.mul(self.step(stride, ty), b.resize(lane, ty, false));
        match self.strides.of_value(value) {
            None => b.extract_lane(kept, lane),
            Some(_) if self.strides.is_uniform(value) => kept,
            Some(stride) if kept.ty().int_bits().is_some() => b.add(kept, offset(stride, kept.ty())),
            Some(stride) => b.step(b.int_type(8), kept, &[offset(stride, b.int_type(64))]),
        }
    }

    /// The address in each lane. An idle lane gets that of one that runs, unless `mask` is `None`.
    ///
    /// It takes the lanes of the index, which are fewer words than those of the address.
    pub fn addresses(&self, address: Value, mask: Option<Value>) -> Vec<Value> {
        let (b, lanes) = (&self.b, self.strides.lanes);
        let varying: Vec<Value> = if address.is(LLVMGetElementPtr) || address.is(LLVMZExt) || address.is(LLVMSExt) {
            address.operands().into_iter().filter(|&it| !self.strides.is_uniform(it)).collect()
        } else {
            Vec::new()
        };
        match (&varying[..], mask) {
            (_, None) if self.strides.is_scalar(address) => {
                (0..lanes).map(|at| self.in_lane(address, b.i32(at))).collect()
            }
            (&[varying], _) if !self.strides.is_scalar(address) => {
                let redo = |own: Value| {
                    let operands =
                        address.operands().into_iter().map(|it| if it == varying { own } else { self.get(it) });
                    b.redo(address, &operands.collect::<Vec<_>>())
                };
                self.addresses(varying, mask).into_iter().map(redo).collect()
            }
            _ => {
                let all = self.vector(address);
                let stand_in = |mask| b.select(mask, all, b.splat(b.extract_lane(all, self.first_of(mask)), lanes));
                let all = mask.map_or(all, stand_in);
                (0..lanes).map(|at| b.extract_lane(all, b.i32(at))).collect()
            }
        }
    }

    pub fn all_lanes(&self) -> Value {
        self.b.splat(self.b.bool(true), self.strides.lanes)
    }

    pub fn bits(&self, mask: Value) -> Value {
        self.b.bitcast(mask, self.b.int_type(self.strides.lanes))
    }

    pub fn any(&self, mask: Value) -> Value {
        let bits = self.bits(mask);
        self.b.compare(Predicate::LLVMIntNE, bits, bits.ty().zero())
    }

    /// `mask` has at least one lane.
    pub fn first_of(&self, mask: Value) -> Value {
        let bits = self.bits(mask);
        self.b.intrinsic("llvm.cttz", &[bits.ty()], &[bits, self.b.bool(true)])
    }

    pub fn new_block(&self) -> Block {
        self.giving_up.function().append_block()
    }

    /// Goes on in a new block if `condition` holds, as it nearly always does.
    pub fn expect(&self, condition: Value, otherwise: Block) {
        let (b, onwards) = (&self.b, self.new_block());
        b.branch(b.intrinsic("llvm.expect", &[condition.ty()], &[condition, b.bool(true)]), onwards, otherwise);
        b.move_to(onwards);
    }

    /// Whether the last lane of a value with this stride lies within `reach` of the first.
    pub fn reaches(&self, stride: Stride, reach: Value) -> Value {
        let b = &self.b;
        self.with_span(stride, |span| b.compare(Predicate::LLVMIntULE, span, b.widen(reach)))
    }

    /// Gives `test` the distance from the first lane to the last. It fails if that is too great to compute.
    pub fn with_span(&self, stride: Stride, test: impl Fn(Value) -> Value) -> Value {
        let (b, factor) = (&self.b, stride.factor.abs() * i64::from(self.strides.lanes - 1));
        let passes = test(self.step(Stride { factor, ..stride }, b.int_type(64)));
        let is_small = |scale| b.compare(Predicate::LLVMIntULE, b.widen(scale), b.i64(u32::MAX.into()));
        stride.scale.map_or(passes, |scale| b.and(is_small(scale), passes))
    }
}
