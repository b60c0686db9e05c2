//! The operations of `gpu::mma`, written for NVIDIA's fragments. The target passes emulate them elsewhere.

use super::halves::narrow_to_bf16;
use super::{Function, Group};
use crate::ir::{Builder, Value, types};
use crate::lowering::lanes::{live_lanes, warp_size};
use choir_abi::Target;

pub(super) const GROUP: Group = Group {
    define,
    names: &["whole_warp", "ldmatrix_row|col", "mma_f16|bf16|tf32|s8|u8", "pure_math_fragment_f16|bf16"],
};

fn define(f: &mut Function<'_>, name: &[&str]) -> Option<()> {
    match *name {
        ["whole", "warp"] => {
            let s = &f.code;
            let here = live_lanes(s, s.int("i64", -1));
            // Each half of a wave of 64 holds fragments of its own.
            let first =
                s.arith_by("andi", s.narrow_index(s.ask("gpu.lane_id")), i64::from(warp_size(s, f.target)) - 32);
            let ours = s.resize(s.arith("shrui", here, s.resize(first, "i64")), "i32");
            f.result = Some(s.resize(s.compare_to("eq", ours, -1), "i32"));
        }
        ["ldmatrix", layout @ ("row" | "col")] => {
            let [words, row] = f.takes(["!llvm.ptr", "!llvm.ptr"]);
            let s = &f.code;
            let (row, ty) = (s.cast("llvm.addrspacecast", row, "!llvm.ptr<3>"), "!llvm.struct<(i32, i32, i32, i32)>");
            let loaded = s
                .op("nvvm.ldmatrix", &[row])
                .i32("num", 4)
                .set("layout", &format!("#nvvm.mma_layout<{layout}>"))
                .set("shape", "#nvvm.ld_st_matrix_shape<m = 8, n = 8>")
                .set("eltType", "#nvvm.ld_st_matrix_elt_type<b16>")
                .value(ty);
            store_fields(s, words, loaded, "i32", 4);
        }
        ["mma", kind] => {
            let sum = if kind.ends_with('8') { "i32" } else { "f32" };
            let [sums, a, b] = f.takes(["!llvm.ptr"; 3]);
            let s = &f.code;
            let [a, b, c] = [(a, "i32", 4), (b, "i32", 2), (sums, sum, 4)].map(|(at, ty, n)| load_words(s, at, ty, n));
            store_fields(s, sums, multiply_add(s, kind, &a, &b, &c), sum, 4);
        }
        ["pure", "math", "fragment", kind @ ("f16" | "bf16")] => {
            let pair = f.takes(["f32", "f32"]);
            f.result = Some(round_pair(&f.code, f.target, kind, pair));
        }
        _ => return None,
    }
    Some(())
}

/// `mma.sync` in the m16n8 shape that is 32 bytes deep, on the words of the factors. It gives a struct of four sums.
pub(super) fn multiply_add<'c>(
    s: &Builder<'c>,
    kind: &str,
    a: &[Value<'c>],
    b: &[Value<'c>],
    sums: &[Value<'c>],
) -> Value<'c> {
    let (k, word) = match kind {
        "f16" => (16, "vector<2xf16>"),
        "bf16" => (16, "i32"),
        "tf32" => (8, "i32"),
        _ => (32, "i32"),
    };
    let [a, b] = [a, b].map(|words| words.iter().map(|&it| s.bitcast(it, word)).collect::<Vec<_>>());
    let overflow = kind.ends_with('8').then_some("#nvvm.mma_int_overflow<wrapped>");
    let kind = format!("#nvvm.mma_type<{kind}>");
    s.op("nvvm.mma.sync", &[])
        .segments(&[&a, &b, sums])
        .set("layoutA", "#nvvm.mma_layout<row>")
        .set("layoutB", "#nvvm.mma_layout<col>")
        .set("multiplicandAPtxType", &kind)
        .set("multiplicandBPtxType", &kind)
        .set("shape", &format!("#nvvm.shape<m = 16, n = 8, k = {k}>"))
        .set_some("intOverflowBehavior", overflow)
        .value(&format!("!llvm.struct<({})>", types(sums)))
}

/// Two `f32` as a word of `f16` or `bf16`.
pub(super) fn round_pair<'c>(s: &Builder<'c>, target: Target, kind: &str, pair: [Value<'c>; 2]) -> Value<'c> {
    let rounded = if kind == "bf16" && matches!(target, Target::Cpu(_)) {
        s.vector(&pair.map(|value| narrow_to_bf16(s, value)))
    } else {
        s.cast_float(s.vector(&pair), &format!("vector<2x{kind}>"))
    };
    s.bitcast(rounded, "i32")
}

/// Loads `count` values of a 32-bit type. Once the operation is inlined, they are the caller's registers.
pub(super) fn load_words<'c>(s: &Builder<'c>, start: Value<'c>, ty: &str, count: i64) -> Vec<Value<'c>> {
    (0..count).map(|index| s.load(s.offset(start, "i32", s.int("i32", index)), ty, 4)).collect()
}

/// Stores the first `count` fields of a struct, each of the 32-bit type `ty`.
pub(super) fn store_fields<'c>(s: &Builder<'c>, start: Value<'c>, fields: Value<'c>, ty: &str, count: i64) {
    for index in 0..count {
        let field = s.field(fields, index, ty);
        s.store(s.offset(start, "i32", s.int("i32", index)), field, 4);
    }
}
