//! Finds the lanes that hold the same value.

use super::cpu;
use super::lanes::{live_lanes, lowest, shuffle, without_lowest};
use crate::ir::{Builder, Value, ValueLike};
use choir_abi::Target;

/// The live lanes of `mask` whose `value`, an `i32` or an `i64`, is this lane's.
pub(crate) fn match_any<'c>(s: &Builder<'c>, target: Target, mask: Value<'c>, value: Value<'c>) -> Value<'c> {
    match target {
        Target::Nvptx(_) => {
            let name = format!("nvvm.match.any.sync.{}", value.r#type());
            s.resize(s.intrinsic("i32", &name, &[s.resize(mask, "i32"), value]), "i64")
        }
        Target::Cpu(_) => {
            let words = s.words(value);
            let came = cpu::meet(s, mask, &words);
            let narrow_down = |lanes, (slot, &own): (usize, &Value<'c>)| {
                let all: Vec<_> =
                    (0..cpu::lanes(s)).map(|lane| cpu::peek(s, slot, s.int("i32", lane.into()))).collect();
                s.arith(
                    "andi",
                    lanes,
                    s.bitcast(s.compare("eq", s.vector(&all), s.vector(&vec![own; all.len()])), cpu::set_type(s)),
                )
            };
            s.resize(words.iter().enumerate().fold(came, narrow_down), "i64")
        }
        // A round for each different value.
        Target::Amdgpu(_) => {
            let step = |[rest, found]: [Value<'c>; 2]| {
                let is_equal =
                    s.compare("eq", value, shuffle(s, "idx", mask, value, lowest(s, rest), target.warp_size()));
                let equal = s.op("choir.ballot", &[mask, is_equal]).value("i64");
                [
                    s.arith("andi", without_lowest(s, rest), s.arith_by("xori", equal, -1)),
                    s.select(is_equal, equal, found),
                ]
            };
            s.repeat([live_lanes(s, mask), s.int("i64", 0)], |[rest, _]| s.compare_to("ne", rest, 0), step)[1]
        }
    }
}
