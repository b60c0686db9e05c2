//! Multiplies `mma.sync`'s m16n8k16 fragments with AMD's 16×16×16 MFMA and WMMA.
//!
//! Those take row or column `lane % 16` of each operand, and give column `lane % 16` of the product. We compute the
//! transpose, Bᵀ × Aᵀ, once for A's upper eight rows and once for its lower. The order along k is free as long as both
//! operands agree, and the order of Bᵀ's rows is chosen so that each lane's two results lie in one other lane. On a
//! wave of 64, the two warps' products are the diagonal blocks of one.

use super::lanes::{Exchange, all_lanes, lane_id, shuffle};
use super::snippet::{Snippet, Value};
use choir_abi::{Gfx, Target};

/// This lane's four elements of A × B, from A's four `words` and B's two. `kind` is `f16` or `bf16`.
pub(super) fn products(s: &Snippet, gfx: Gfx, words: &[Value], kind: &str) -> Value {
    let (target, size, lane) = (Target::Amdgpu(gfx), gfx.wave_size(), lane_id(s));
    // Moves runs of the lane number's bits: each is its start, its length and its new start.
    let permute = |fields: &[(i64, i64, i64)]| {
        fields.iter().fold(s.int("i32", 0), |number, &(from, length, to)| {
            let field = s.arith_by("andi", s.arith_by("shrui", lane, from), (1 << length) - 1);
            s.arith("ori", number, s.arith_by("shli", field, to))
        })
    };
    // The first lanes to read B and A from, how many follow each, and the lane that ends up with our results.
    let (b_source, a_source, count, home) = match gfx {
        Gfx::Gfx90a | Gfx::Gfx942 => (
            permute(&[(4, 2, 0), (0, 1, 2), (2, 2, 3), (1, 1, 5)]),
            permute(&[(4, 2, 0), (0, 4, 2)]),
            1,
            permute(&[(2, 4, 0), (0, 2, 4)]),
        ),
        Gfx::Gfx11 => (permute(&[(1, 2, 2), (0, 1, 4)]), permute(&[(0, 3, 2)]), 4, permute(&[(2, 3, 0), (0, 2, 3)])),
        Gfx::Gfx12 => (
            permute(&[(4, 1, 1), (0, 2, 2), (3, 1, 4)]),
            permute(&[(4, 1, 1), (0, 3, 2)]),
            2,
            permute(&[(2, 3, 0), (0, 2, 3)]),
        ),
    };
    let exchange = Exchange::open(s, target, words.to_vec());
    let operand = |source: Value, slots: [usize; 2]| {
        let read = |next| slots.map(|slot| exchange.read(slot, s.arith_by("addi", source, next), size));
        let words: Vec<Value> = (0..count).flat_map(read).collect();
        s.bitcast(s.vector(&words), &format!("vector<{}x{}>", 4 * count, if kind == "f16" { "f16" } else { "i16" }))
    };
    let (b, takes_second_pair) = (operand(b_source, [4, 5]), s.compare_to("ne", s.arith_by("andi", lane, 8), 0));
    let results = [[0, 2], [1, 3]].map(|slots| {
        let sums = s.elements(multiply(s, gfx, kind, b, operand(a_source, slots)));
        [0, 1].map(|column| {
            let sum = s.select(takes_second_pair, sums[2 + column], sums[column]);
            shuffle(s, "idx", all_lanes(s, target), sum, home, size)
        })
    });
    s.vector(results.as_flattened())
}

fn multiply(s: &Snippet, gfx: Gfx, kind: &str, left: Value, right: Value) -> Value {
    if gfx.wave_size() == 32 {
        let zero = s.typed("vector<8xf32>", "llvm.mlir.zero");
        return s.intrinsic("vector<8xf32>", &format!("amdgcn.wmma.f32.16x16x16.{kind}"), &[left, right, zero]);
    }
    let (zero, plain) = (s.typed("vector<4xf32>", "llvm.mlir.zero"), s.int("i32", 0));
    let name = format!("amdgcn.mfma.f32.16x16x16{}", if kind == "f16" { "f16" } else { "bf16.1k" });
    s.intrinsic("vector<4xf32>", &name, &[left, right, zero, plain, plain, plain])
}
