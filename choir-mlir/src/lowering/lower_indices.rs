//! Lowers the `gpu` dialect's indices, wherever upstream has no lowering or needs a vendor's library.

use super::cpu;
use super::lanes::warp_size;
use crate::ir::{Builder, Op, Value, rewrite};
use choir_abi::Target;
use choir_compiler::Result;

const AXES: [&str; 3] = ["x", "y", "z"];
/// Where the runtime puts the grid's and the block's sizes among an AMD kernel's hidden arguments.
const HIDDEN_BLOCK_COUNTS: i64 = 0;
const HIDDEN_GROUP_SIZES: i64 = 12;

pub(super) fn lower_indices(module: Op<'_>, target: Target) -> Result<()> {
    rewrite(module, &["gpu."], |s, op, _| {
        let warp_size = i64::from(warp_size(s, target));
        let dimension = op.word("dimension");
        let axis = AXES.iter().position(|&axis| dimension.as_deref() == Some(axis));
        let read = |name: &str, axis: usize| read(s, target, name, axis);
        let value = match (&op.name()["gpu.".len()..], axis) {
            (name @ ("thread_id" | "block_id" | "block_dim" | "grid_dim"), Some(axis)) => read(name, axis),
            ("global_id", Some(axis)) => {
                let [block, size, thread] =
                    ["block_id", "block_dim", "thread_id"].map(|name| s.resize(read(name, axis), "i64"));
                s.arith("addi", s.arith("muli", block, size), thread)
            }
            ("lane_id", _) if matches!(target, Target::Cpu(_)) => {
                s.arith_by("remui", linear_thread_id(s, target), warp_size)
            }
            // NVIDIA's `%warpid` is a place in the hardware, and may change while a thread runs.
            ("subgroup_id", _) => s.arith_by("divui", linear_thread_id(s, target), warp_size),
            ("subgroup_size", _) => s.int("i32", warp_size),
            ("num_subgroups", _) => {
                let [x, y, z] = [0, 1, 2].map(|axis| read("block_dim", axis));
                let threads = s.arith("muli", s.arith("muli", x, y), z);
                s.arith_by("divui", s.arith_by("addi", threads, warp_size - 1), warp_size)
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![s.cast("arith.index_castui", value, "index")]))
    })
}

fn read<'c>(s: &Builder<'c>, target: Target, name: &str, axis: usize) -> Value<'c> {
    let hidden = |start: i64, ty: &str, size: u32| {
        let arguments = s.intrinsic("!llvm.ptr<4>", "amdgcn.implicitarg.ptr", &[]);
        let address = s.offset(arguments, "i8", s.int("i64", start + axis as i64 * i64::from(size)));
        s.resize(s.begin_load(address, size).set("invariant", "unit").value(ty), "i32")
    };
    match (target, name) {
        (Target::Cpu(_), _) => cpu::ask(s, name, &[s.int("i32", axis as i64)]),
        (Target::Amdgpu(_), "grid_dim") => hidden(HIDDEN_BLOCK_COUNTS, "i32", 4),
        (Target::Amdgpu(_), "block_dim") => hidden(HIDDEN_GROUP_SIZES, "i16", 2),
        (Target::Amdgpu(_) | Target::Nvptx(_), _) => s.narrow_index(s.along(&format!("gpu.{name}"), AXES[axis])),
    }
}

fn linear_thread_id<'c>(s: &Builder<'c>, target: Target) -> Value<'c> {
    if let Target::Cpu(_) = target {
        return cpu::ask(s, "linear_thread_id", &[]);
    }
    [1, 0].into_iter().fold(read(s, target, "thread_id", 2), |outer, axis| {
        let before = s.arith("muli", outer, read(s, target, "block_dim", axis));
        s.arith("addi", before, read(s, target, "thread_id", axis))
    })
}
