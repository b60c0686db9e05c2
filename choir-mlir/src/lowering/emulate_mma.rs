//! Emulates `mma.sync` with shape m16n8 where the target has none. A wave of 64 lanes acts as two warps of 32.
//!
//! Lane `4g + t` holds words `t` and `t + 4` of rows `g` and `g + 8` of A and of column `g` of B, and the sums of
//! those rows in columns `2t` and `2t + 1`. The shorter shapes lack word `t + 4`.

use super::amd_matrix;
use super::lanes::{Exchange, active_lanes, all_lanes, lane_id};
use crate::ir::{Builder, Op, TypeExt, TypeLike, Value, ValueLike, rewrite, types};
use choir_abi::{Gfx, Target};
use choir_compiler::Result;
use choir_compiler::operations::Requirement;

const KINDS: [&str; 5] = ["f16", "bf16", "tf32", "s8", "u8"];

pub(super) fn emulate_mma<'c>(module: Op<'c>, target: Target) -> Result<()> {
    if Requirement::AMPERE.is_met(target) {
        return Ok(());
    }
    rewrite(module, &["nvvm.mma.sync"], |s, op, operands| {
        let kind = |name| {
            KINDS.into_iter().find(|kind| !op.has(name) || op.attribute_is(name, &format!("#nvvm.mma_type<{kind}>")))
        };
        let is_m16n8 =
            [4, 8, 16, 32].iter().any(|k| op.attribute_is("shape", &format!("#nvvm.shape<m = 16, n = 8, k = {k}>")));
        let (true, Some(a_kind), Some(b_kind)) = (is_m16n8, kind("multiplicandAPtxType"), kind("multiplicandBPtxType"))
        else {
            let message = format!("this shape and type of `mma.sync` need sm_80 or later, and the target is {target}");
            let help = "every target has the m16n8 shapes of f16, bf16, tf32 and 8-bit integers";
            return Err(op.error(message, help).lacked_by_target());
        };
        let halves = operands[operands.len() - 1].r#type().is("vector<2xf16>");
        let (factors, sums) = operands.split_at(operands.len() - if halves { 2 } else { 4 });
        if !op.output().r#type().is(&format!("!llvm.struct<({})>", types(sums))) {
            return Ok(None);
        }
        let words: Vec<_> = factors.iter().map(|&word| s.bitcast(word, "i32")).collect();

        let kinds = [a_kind, b_kind];
        let products = match target {
            Target::Amdgpu(gfx) => on_amd(s, gfx, &words, kinds),
            Target::Cpu(_) | Target::Nvptx(_) => s.vector(&products(s, target, &words, kinds)),
        };

        let saturates = op.attribute_is("intOverflowBehavior", "#nvvm.mma_int_overflow<satfinite>");
        let add = |(sum, product): (Value<'c>, Value<'c>)| match product.r#type().is_integer() {
            true if saturates => s.intrinsic("i32", "sadd.sat", &[sum, product]),
            true => s.arith("addi", sum, product),
            false => s.cast_float(s.arith("addf", s.cast_float(sum, "f32"), product), sum.r#type()),
        };
        let sums: Vec<_> = sums.iter().flat_map(|&sum| s.elements(sum)).zip(s.elements(products)).map(add).collect();
        let fields = if halves { sums.chunks(2).map(|pair| s.vector(pair)).collect() } else { sums };
        Ok(Some(vec![s.structure(&fields)]))
    })
}

fn on_amd<'c>(s: &Builder<'c>, gfx: Gfx, words: &[Value<'c>], kinds: [&str; 2]) -> Value<'c> {
    let target = Target::Amdgpu(gfx);
    let by_hand = || call_products(s, target, words, kinds);
    let has_instruction = words.len() == 6 && kinds[0].ends_with("f16");
    let Some(routes) = amd_matrix::routes(gfx).filter(|_| has_instruction) else { return by_hand() };
    let by_instruction = || amd_matrix::products(s, gfx, routes, words, kinds[0]);
    if gfx.wave_size() == 32 {
        return by_instruction();
    }
    // The instruction takes its operands from the whole wave, of which only half need be here.
    let is_whole = s.compare("eq", active_lanes(s), all_lanes(s, target));
    let is_whole = s.op("llvm.intr.expect", &[is_whole, s.int("i1", 1)]).value("i1");
    s.either(is_whole, "vector<4xf32>", by_instruction, by_hand)
}

/// [`products`] as a call. Some 300 instructions at each product would leave a tiled loop no registers.
fn call_products<'c>(s: &Builder<'c>, target: Target, words: &[Value<'c>], kinds: [&str; 2]) -> Value<'c> {
    let name = format!("__choir_products_{}_{}_{}", kinds[0], kinds[1], words.len());
    let result = if kinds[0].ends_with('8') { "vector<4xi32>" } else { "vector<4xf32>" };
    let declared = s.declare(&name, || {
        let function = s.op("llvm.func", &[]).set("function_type", &format!("!llvm.func<{result} ({})>", types(words)));
        let function = ["no_inline", "convergent", "no_unwind"].iter().fold(function, |it, mark| it.set(mark, "unit"));
        function.set("linkage", "#llvm.linkage<internal>").region(&vec![s.ty("i32"); words.len()], "llvm.return")
    });
    if let Some(function) = declared {
        s.fill(function.blocks()[0], |words| [s.vector(&products(s, target, words, kinds))]);
    }
    s.call(&name, words, Some(result), &[]).output()
}

/// This lane's four elements of A × B, from the `words` of A and then B.
fn products<'c>(s: &Builder<'c>, target: Target, words: &[Value<'c>], [a_kind, b_kind]: [&str; 2]) -> Vec<Value<'c>> {
    let exchange = Exchange::open(s, target, words.to_vec());
    let depth = words.len() / 3;
    let (zero, add, multiply) = match a_kind {
        "s8" | "u8" => (s.int("i32", 0), "addi", "muli"),
        _ => (s.float("f32", "-0.0"), "addf", "mulf"),
    };
    let lane = lane_id(s);
    let (row_lanes, column_lanes) = (s.arith_by("andi", lane, 28), s.arith_by("shli", s.arith_by("andi", lane, 3), 3));
    let step = |[member, c0, c1, c2, c3]: [Value<'c>; 5]| {
        let mut sums = [c0, c1, c2, c3];
        for word in 0..depth {
            let rows = [0, 1]
                .map(|row| decode(s, exchange.read(2 * word + row, s.arith("addi", row_lanes, member), 32), a_kind));
            let columns = [0, 4].map(|column| {
                let source = s.arith_by("addi", s.arith("addi", column_lanes, member), column);
                decode(s, exchange.read(2 * depth + word, source, 32), b_kind)
            });
            for (place, sum) in sums.iter_mut().enumerate() {
                for (&a, &b) in rows[place / 2].iter().zip(&columns[place % 2]) {
                    *sum = s.arith(add, *sum, s.arith(multiply, a, b));
                }
            }
        }
        [s.arith_by("addi", member, 1), sums[0], sums[1], sums[2], sums[3]]
    };
    s.repeat([s.int("i32", 0), zero, zero, zero, zero], |[member, ..]| s.compare_to("ult", member, 4), step)[1..]
        .to_vec()
}

/// The elements of a word, widened to `f32` or `i32`.
fn decode<'c>(s: &Builder<'c>, word: Value<'c>, kind: &str) -> Vec<Value<'c>> {
    let float = |word| s.bitcast(word, "f32");
    let part = |shift: i64, ty| s.resize(s.arith_by("shrui", word, shift), ty);
    match kind {
        "tf32" => vec![float(s.arith_by("andi", word, !0x1fff))],
        "bf16" => vec![float(s.arith_by("shli", word, 16)), float(s.arith_by("andi", word, !0xffff))],
        "f16" => [0, 16].map(|shift| s.cast_float(s.bitcast(part(shift, "i16"), "f16"), "f32")).into(),
        "s8" => [0, 8, 16, 24].map(|shift| s.cast("arith.extsi", part(shift, "i8"), "i32")).into(),
        _ => [0, 8, 16, 24].map(|shift| s.resize(part(shift, "i8"), "i32")).into(),
    }
}
