//! The operations of `gpu::matrix`, on tiles that each target spreads over a warp in its own way.
//!
//! A fragment is passed as the address of eight words, of which a target may use fewer. Once the operation is inlined,
//! they are the caller's registers.

mod layout;
mod memory;
mod products;

use super::mma::{load_words, round_pair};
use super::{Function, Group};
use crate::ir::{Builder, Value};
use crate::lowering::lanes::{all_lanes, lane_id, shuffle, warp_size};
use choir_abi::Target;
use choir_compiler::operations::Requirement;
use layout::{Kind, Layout};

pub(super) const GROUP: Group = Group {
    define,
    names: &[
        "pure_target_matrix_elements",
        "pure_matrix_place",
        "matrix_load|store",
        "matrix_load_shared",
        "matrix_offer|multiply_f16|bf16|i8",
        "matrix_round_f16|bf16",
    ],
};

/// Whether the elements of a line lie apart in memory, as the operations' argument counts.
const ACROSS: [bool; 2] = [false, true];
/// The first PTX version with `mma` and `ldmatrix` for sm_75.
const TURING_PTX: u32 = 65;

fn define(f: &mut Function<'_>, name: &[&str]) -> Option<()> {
    let target = f.target;
    match *name {
        ["pure", "target", "matrix", "elements"] => {
            let [kind] = f.takes(["i32"]);
            let s = &f.code;
            let count = |&kind: &Kind| Some(s.int("i32", Layout::of(s, target, kind).elements()));
            f.result = s.switch(kind, Some("i32"), &Kind::ALL, count);
        }
        ["pure", "matrix", "place"] => {
            let [kind, element] = f.takes(["i32", "i32"]);
            let s = &f.code;
            f.result =
                s.switch(kind, Some("i32"), &Kind::ALL, |&kind| Some(Layout::of(s, target, kind).place(s, element)));
        }
        ["matrix", "load", ref from @ ..] => {
            let is_shared = from == ["shared"];
            f.requirement = is_shared.then_some((Requirement::Since(75, TURING_PTX), "gpu::matrix"));
            let [words, start, stride, kind, across] = f.takes(["!llvm.ptr", "!llvm.ptr", "i64", "i32", "i32"]);
            let corner = is_shared.then(|| f.takes(["!llvm.ptr"]));
            let s = &f.code;
            s.switch(kind, None, &Kind::ALL, |&kind| {
                s.switch(across, None, &ACROSS, |&across| {
                    let tile = memory::Tile { target, kind, start, stride, across };
                    match corner {
                        Some([corner]) => tile.load_shared(s, words, corner),
                        None => tile.load(s, words),
                    }
                    None
                })
            });
        }
        ["matrix", "store"] => {
            let [words, start, stride, across] = f.takes(["!llvm.ptr", "!llvm.ptr", "i64", "i32"]);
            let s = &f.code;
            s.switch(across, None, &ACROSS, |&across| {
                memory::Tile { target, kind: Kind::Sums, start, stride, across }.store(s, words);
                None
            });
        }
        ["matrix", "offer", element] => {
            let [b] = f.takes(["!llvm.ptr"]);
            products::offer(&f.code, target, element, b);
        }
        ["matrix", "multiply", element] => {
            f.requirement = Some((Requirement::FasterSince(75, TURING_PTX), "gpu::matrix"));
            let [sums, a, b] = f.takes(["!llvm.ptr"; 3]);
            products::multiply_add(&f.code, target, element, sums, a, b);
        }
        ["matrix", "round", element] => {
            let [a, sums] = f.takes(["!llvm.ptr"; 2]);
            let s = &f.code;
            s.store(a, s.vector(&round(s, target, element, sums)), 4);
        }
        _ => return None,
    }
    Some(())
}

/// The words of the left factor that has the same elements as `sums`.
fn round<'c>(s: &Builder<'c>, target: Target, element: &str, sums: Value<'c>) -> Vec<Value<'c>> {
    let sums = load_words(s, sums, "f32", Layout::of(s, target, Kind::Sums).elements());
    let own: Vec<_> = sums.chunks(2).map(|pair| round_pair(s, target, element, [pair[0], pair[1]])).collect();
    if Layout::of(s, target, Kind::A { bits: 16 }).words() == own.len() as i64 {
        return own;
    }
    if warp_size(s, target) == 64 {
        let row = s.arith_by("andi", lane_id(s), 15);
        let of = |quarter: i64, word| {
            shuffle(s, "idx", all_lanes(s, target), word, s.arith_by("ori", row, 16 * quarter), 64)
        };
        return (0..4)
            .flat_map(|quarter| own.iter().map(move |&word| (quarter, word)))
            .map(|(quarter, word)| of(quarter, word))
            .collect();
    }
    // A lane needs its whole row, and the other half of that is 16 lanes away.
    let across = |&word| shuffle(s, "xor", all_lanes(s, target), word, s.int("i32", 16), 32);
    let other: Vec<_> = own.iter().map(across).collect();
    let has_left = s.compare_to("ult", lane_id(s), 16);
    let pairs = own.iter().zip(&other).chain(other.iter().zip(&own));
    pairs.map(|(&if_left, &if_right)| s.select(has_left, if_left, if_right)).collect()
}
