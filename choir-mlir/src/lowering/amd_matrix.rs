//! Multiplies `mma.sync`'s m16n8k16 fragments with AMD's 16×16×16 MFMA and WMMA.
//!
//! Those take row or column `lane % 16` of each operand, and give column `lane % 16` of the product. We compute the
//! transpose, Bᵀ × Aᵀ, once for A's upper eight rows and once for its lower. The order along k is free as long as both
//! operands agree, and the order of Bᵀ's rows is chosen so that each lane's two results lie in one other lane. On a
//! wave of 64, the two warps' products are the diagonal blocks of one.

use super::lanes::{Exchange, all_lanes, lane_id, shuffle};
use crate::ir::{Builder, Value};
use choir_abi::{Gfx, Target};

/// Makes one lane number from another by moving runs of its bits. Each is its start, its length and its new start.
type Permutation = &'static [(i64, i64, i64)];

pub(super) struct Routes {
    /// The first lane whose words of B this lane takes.
    b: Permutation,
    /// The same for A.
    a: Permutation,
    /// How many lanes it takes words from, counting on from those.
    count: i64,
    /// The lane in which the instruction leaves this lane's results.
    home: Permutation,
}

/// None for a chip that has no matrix instruction.
pub(super) fn routes(gfx: Gfx) -> Option<Routes> {
    Some(match gfx {
        Gfx::Gfx10_3 => return None,
        Gfx::Gfx90a | Gfx::Gfx942 | Gfx::Gfx950 => Routes {
            b: &[(4, 2, 0), (0, 1, 2), (2, 2, 3), (1, 1, 5)],
            a: &[(4, 2, 0), (0, 4, 2)],
            count: 1,
            home: &[(2, 4, 0), (0, 2, 4)],
        },
        Gfx::Gfx11 => Routes { b: &[(1, 2, 2), (0, 1, 4)], a: &[(0, 3, 2)], count: 4, home: &[(2, 3, 0), (0, 2, 3)] },
        Gfx::Gfx12 => Routes {
            b: &[(4, 1, 1), (0, 2, 2), (3, 1, 4)],
            a: &[(4, 1, 1), (0, 3, 2)],
            count: 2,
            home: &[(2, 3, 0), (0, 2, 3)],
        },
    })
}

/// This lane's four elements of A × B, from A's four `words` and B's two. `kind` is `f16` or `bf16`.
pub(super) fn products<'c>(s: &Builder<'c>, gfx: Gfx, routes: Routes, words: &[Value<'c>], kind: &str) -> Value<'c> {
    let (target, size, lane) = (Target::Amdgpu(gfx), gfx.wave_size(), lane_id(s));
    let Routes { b, a, count, home } = routes;
    let [b_source, a_source, home] = [b, a, home].map(|fields| {
        fields.iter().fold(s.int("i32", 0), |number, &(from, length, to)| {
            let field = s.arith_by("andi", s.arith_by("shrui", lane, from), (1 << length) - 1);
            s.arith("ori", number, s.arith_by("shli", field, to))
        })
    });
    let exchange = Exchange::open(s, target, words.to_vec());
    let operand = |source: Value<'c>, slots: [usize; 2]| {
        let read = |next| slots.map(|slot| exchange.read(slot, s.arith_by("addi", source, next), size));
        let words: Vec<_> = (0..count).flat_map(read).collect();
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

fn multiply<'c>(s: &Builder<'c>, gfx: Gfx, kind: &str, left: Value<'c>, right: Value<'c>) -> Value<'c> {
    if gfx.wave_size() == 32 {
        let zero = s.zero("vector<8xf32>");
        return s.intrinsic("vector<8xf32>", &format!("amdgcn.wmma.f32.16x16x16.{kind}"), &[left, right, zero]);
    }
    let (zero, plain) = (s.zero("vector<4xf32>"), s.int("i32", 0));
    let name = format!("amdgcn.mfma.f32.16x16x16{}", if kind == "f16" { "f16" } else { "bf16.1k" });
    s.intrinsic("vector<4xf32>", &name, &[left, right, zero, plain, plain, plain])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn permute(fields: Permutation, lane: i64) -> i64 {
        fields.iter().map(|&(from, length, to)| (lane >> from & ((1 << length) - 1)) << to).sum()
    }

    /// Follows each result back through a model of the instruction's layouts, to the lanes that supplied its factors.
    #[test]
    fn each_result_pairs_its_own_row_and_column() {
        for gfx in [Gfx::Gfx90a, Gfx::Gfx11, Gfx::Gfx12] {
            let Routes { b, a, count, home } = routes(gfx).unwrap();
            for (lane, second) in (0..gfx.wave_size().into()).flat_map(|lane| [(lane, 0), (lane, 1)]) {
                let home = permute(home, lane);
                let (register, part, n) = (home / 8 % 2 * 2 + second, home / 16, home % 16);
                let m = match gfx {
                    Gfx::Gfx11 => 2 * register + part,
                    Gfx::Gfx12 => 8 * part + register,
                    _ => 4 * part + register,
                };
                // Each run of 16 lanes supplies a share of k.
                let suppliers = |route, index| -> Vec<i64> {
                    (0..4).map(|share| permute(route, 16 * (share / count) + index) + share % count).collect()
                };
                let (row, column) = (lane / 4 * 4, lane / 32 * 32 + 4 * (lane % 4 * 2 + second));
                assert_eq!(suppliers(a, n), Vec::from_iter(row..row + 4), "{gfx:?}, lane {lane}");
                assert_eq!(suppliers(b, m), Vec::from_iter(column..column + 4), "{gfx:?}, lane {lane}");
            }
        }
    }
}
