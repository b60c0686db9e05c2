//! Emulates `ldmatrix` where the target has none. A wave of 64 lanes acts as two warps of 32.
//!
//! Lane `8m + r` gives the address of row `r` of matrix `m`. Lane `4r + p` receives pair `p` of row `r` of each.

use super::cpu;
use super::lanes::{all_lanes, in_own_half, lane_id, shuffle};
use crate::ir::{Builder, Op, Value, rewrite};
use choir_abi::Target;
use choir_compiler::Result;
use choir_compiler::operations::Requirement;

pub(super) fn emulate_ldmatrix(module: Op<'_>, target: Target) -> Result<()> {
    if Requirement::AMPERE.is_met(target) {
        return Ok(());
    }
    rewrite(module, &["nvvm.ldmatrix"], |s, op, operands| {
        if !op.attribute_is("eltType", "#nvvm.ld_st_matrix_elt_type<b16>") {
            return Ok(None);
        }
        let count = op.integer("num").unwrap_or(1);
        let read = word_reader(s, target, operands[0], count);
        let lane = s.arith_by("andi", lane_id(s), 31);
        let (group, member) = (s.arith_by("shrui", lane, 2), s.arith_by("andi", lane, 3));
        let load = |matrix: i64| {
            if op.attribute_is("layout", "#nvvm.mma_layout<row>") {
                return read(s.arith_by("addi", group, 8 * matrix), member);
            }
            let shift = s.arith_by("shli", s.arith_by("andi", group, 1), 4);
            let [low, high] = [0, 1].map(|half| {
                let row = s.arith_by("addi", s.arith_by("shli", member, 1), 8 * matrix + half);
                s.arith("shrui", read(row, s.arith_by("shrui", group, 1)), shift)
            });
            s.arith("ori", s.arith_by("andi", low, 0xffff), s.arith_by("shli", high, 16))
        };
        let words: Vec<_> = (0..count).map(load).collect();
        Ok(Some(vec![if count == 1 { words[0] } else { s.structure(&words) }]))
    })
}

/// Gives a function from a lane and a word's place to that word of the lane's row.
fn word_reader<'a, 'c>(
    s: &'a Builder<'c>,
    target: Target,
    row: Value<'c>,
    count: i64,
) -> Box<dyn Fn(Value<'c>, Value<'c>) -> Value<'c> + 'a> {
    let mask = all_lanes(s, target);
    if let Target::Cpu(_) = target {
        // Each lane reads its row before the sync point, for afterwards a lane that runs first might overwrite it.
        let lane = if cpu::lanes(s) == 32 { lane_id(s) } else { s.arith_by("andi", lane_id(s), 31) };
        let (ty, has_row) = ("vector<4xi32>", s.compare_to("ult", lane, 8 * count));
        let words = s.either(has_row, ty, || s.load(row, ty, 16), || s.zero(ty));
        cpu::meet(s, mask, &s.elements(words));
        return Box::new(|lane, word| cpu::ask(s, "peek", &[word, in_own_half(s, lane)]));
    }
    let address = s.cast("llvm.ptrtoint", row, "i32");
    Box::new(move |lane, word| {
        let row = s.cast("llvm.inttoptr", shuffle(s, "idx", mask, address, lane, 32), "!llvm.ptr<3>");
        s.load(s.offset(row, "i32", word), "i32", 4)
    })
}
