//! Writes the `gpu` dialect's warp operations in terms of the `choir` dialect's, which every target has.

use super::expand_warp_collectives::{Warp, named_combiner};
use super::lanes::{active_lanes, all_lanes, lane_id, live_lanes, lowest, shuffle, warp_size};
use crate::ir::{Builder, Op, Type, TypeExt, TypeLike, Value, ValueLike, rewrite};
use choir_abi::Target;
use choir_compiler::Result;

const OPERATIONS: [&str; 4] = ["gpu.shuffle", "gpu.rotate", "gpu.subgroup_broadcast", "gpu.subgroup_reduce"];

pub(super) fn expand_subgroup_ops<'c>(module: Op<'c>, target: Target) -> Result<()> {
    rewrite(module, &OPERATIONS, |s, op, operands| {
        let given = operands[0].r#type();
        let is_number =
            |ty: Type<'c>| ty.is_common_float() || ["i1", "i8", "i16", "i32", "i64"].iter().any(|it| ty.is(it));
        let is_row = given.is_vector() && !given.is_scalable() && given.sizes().len() == 1;
        if !given.is_index() && !is_number(if is_row { given.element() } else { given }) {
            return Ok(None);
        }
        let value = if given.is_index() { s.cast("arith.index_cast", operands[0], "i64") } else { operands[0] };
        let (ty, size) = (value.r#type(), warp_size(s, target));
        Ok(Some(match op.name() {
            // Upstream keeps the mode, which saves working out the source lane. It clamps `up` rightly only in a whole warp.
            "gpu.shuffle"
                if matches!(target, Target::Nvptx(_))
                    && (ty.is("i32") || ty.is_f32())
                    && op.word("mode").as_deref() != Some("up") =>
            {
                return Ok(None);
            }
            "gpu.shuffle" => {
                let (offset, width, lane) = (operands[1], operands[2], lane_id(s));
                let source = match op.word("mode").as_deref() {
                    Some("xor") => s.arith("xori", lane, offset),
                    Some("up") => s.arith("subi", lane, offset),
                    Some("down") => s.arith("addi", lane, offset),
                    _ => offset,
                };
                let valid = s.compare("ult", source, width);
                // Lanes past the width may be running too, and a lane must be in its own mask.
                let all = s.int("i64", -1);
                let unused = s.arith_by("andi", s.arith("subi", s.int("i32", 64), width), 63);
                let first = s.arith("shrui", all, s.resize(unused, "i64"));
                let own = s.arith("shli", s.int("i64", 1), s.resize(lane, "i64"));
                let mask = s.select(s.compare("ult", lane, width), first, own);
                vec![shuffle(s, "idx", mask, value, s.select(valid, source, lane), size), valid]
            }
            "gpu.rotate" => {
                let [offset, width] = ["offset", "width"].map(|name| op.integer(name).unwrap_or(1));
                let lane = lane_id(s);
                let source = s.arith_by("addi", lane, offset);
                let rotated = shuffle(s, "idx", all_lanes(s, target), value, source, size.min(width as u32));
                vec![rotated, s.compare_to("ult", lane, width)]
            }
            "gpu.subgroup_broadcast" => {
                let mask = active_lanes(s);
                let source = operands.get(1).copied().unwrap_or_else(|| lowest(s, mask));
                vec![s.cast("arith.index_cast", shuffle(s, "idx", mask, value, source, size), given)]
            }
            _ => {
                let mask = if op.has("uniform") { all_lanes(s, target) } else { active_lanes(s) };
                let totals = s.elements(value).into_iter().map(|part| reduce(s, op, target, mask, part));
                let totals = totals.collect::<Result<Vec<_>>>()?;
                vec![if ty.is_vector() { s.vector(&totals) } else { totals[0] }]
            }
        }))
    })
}

fn reduce<'c>(s: &Builder<'c>, op: Op<'c>, target: Target, mask: Value<'c>, value: Value<'c>) -> Result<Value<'c>> {
    let combiner = &named_combiner(op, value.r#type())?;
    let warp = |mask| Warp { s, target, combiner, mask };
    let Some(size) = op.integer("cluster_size") else { return Ok(warp(mask).reduce(value).0) };
    let stride = op.integer("cluster_stride").unwrap_or(1);
    if size < 1 || stride < 1 || size * stride > warp_size(s, target).into() {
        let message = format!("a cluster of {size} lanes, {stride} apart, does not fit a warp of {target}");
        return Err(op.error(message, format!("its warps have {} lanes", warp_size(s, target))));
    }
    let members = live_lanes(s, mask);
    let whole = || warp(mask).butterfly(value, (0..size.ilog2()).map(|bit| stride << bit));
    let partial = || {
        let pattern = (0..size).fold(0, |lanes, place| lanes | 1 << (place * stride));
        let first = s.resize(s.arith_by("andi", lane_id(s), !((size - 1) * stride)), "i64");
        warp(s.arith("andi", members, s.arith("shli", s.int("i64", pattern), first))).reduce(value).0
    };
    Ok(s.either(s.compare("eq", members, all_lanes(s, target)), value.r#type(), whole, partial))
}
