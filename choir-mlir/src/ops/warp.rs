//! Votes, matches, shuffles, reductions and scans.

use super::{Function, Group};
use crate::lowering::{match_any, reduce_whole_block};

pub(super) const GROUP: Group = Group {
    define,
    names: &[
        "sync_warp",
        "active_mask",
        "ballot",
        "match_any_i32|i64",
        "shuffle_idx|up|down|xor_i32|i64",
        "warp|block_reduce|inclusive|exclusive_add|mul|min|max_i32|u32|i64|u64|isize|usize|f32|f64",
        "warp|block_reduce|inclusive|exclusive_and|or|xor_i32|u32|i64|u64|isize|usize",
    ],
};

fn define(f: &mut Function<'_>, name: &[&str]) -> Option<()> {
    match *name {
        ["sync", "warp"] => {
            let [mask] = f.takes(["i64"]);
            f.code.op("choir.sync_warp", &[mask]).add();
        }
        ["active", "mask"] => f.result = Some(f.code.op("choir.active_mask", &[]).value("i64")),
        ["ballot"] => {
            let [mask, vote] = f.takes(["i64", "i32"]);
            let s = &f.code;
            f.result = Some(s.op("choir.ballot", &[mask, s.compare_to("ne", vote, 0)]).value("i64"));
        }
        ["shuffle", mode @ ("idx" | "up" | "down" | "xor"), ty @ ("i32" | "i64")] => {
            let operands = f.takes(["i64", ty, "i32", "i32"]);
            f.result = Some(f.code.op("choir.shuffle", &operands).string("mode", mode).value(ty));
        }
        ["match", "any", ty] => {
            let [mask, value] = f.takes(["i64", ty]);
            f.result = Some(match_any(&f.code, f.target, mask, value));
        }
        // `warps` is zero, unless the compiler knows that the block has so many, and all their lanes are here.
        ["block", "reduce", operation, rust_type] => {
            let (combiner, ty) = combiner(operation, rust_type)?;
            let [value, warps] = f.takes([ty, "i32"]);
            let s = &f.code;
            let of_any_threads = || {
                let reduce = s.op("gpu.all_reduce", &[value]).set("uniform", "unit").empty_region();
                reduce.set("op", &format!("#gpu<all_reduce_op {combiner}>")).value(ty)
            };
            let of_all_threads = || reduce_whole_block(s, f.target, &combiner, value, warps);
            f.result = Some(s.either(s.compare_to("eq", warps, 0), ty, of_any_threads, of_all_threads));
        }
        [over @ ("warp" | "block"), kind @ ("reduce" | "inclusive" | "exclusive"), operation, rust_type] => {
            let (combiner, ty) = combiner(operation, rust_type)?;
            let operands = if over == "warp" { f.takes(["i64", ty]).to_vec() } else { f.takes([ty]).to_vec() };
            let name = format!("choir.{over}_{}", if kind == "reduce" { kind } else { "scan" });
            let exclusive = (kind == "exclusive").then_some("unit");
            let collective = f.code.op(&name, &operands).string("op", &combiner).set_some("exclusive", exclusive);
            f.result = Some(collective.value(ty));
        }
        _ => return None,
    }
    Some(())
}

/// MLIR's names for an operation on a Rust type, and for that type.
fn combiner(operation: &str, rust_type: &str) -> Option<(String, &'static str)> {
    let (ty, ordering) = match rust_type {
        "i32" => ("i32", "si"),
        "u32" => ("i32", "ui"),
        "i64" | "isize" => ("i64", "si"),
        "u64" | "usize" => ("i64", "ui"),
        "f32" => ("f32", "numf"),
        "f64" => ("f64", "numf"),
        _ => return None,
    };
    match operation {
        "min" | "max" => Some((format!("{operation}{ordering}"), ty)),
        "add" | "mul" | "and" | "or" | "xor" => Some((operation.into(), ty)),
        _ => None,
    }
}
