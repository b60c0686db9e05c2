//! Indices, block barriers, and questions about the target.

use super::{Function, Group, float8};
use crate::lowering::lanes::warp_size;
use choir_abi::{Isa, Target};
use choir_compiler::operations::Requirement;

pub(super) const GROUP: Group = Group {
    define,
    names: &[
        "pure_thread|block_idx_x|y|z",
        "pure_block|grid_dim_x|y|z",
        "pure_lane|warp_id",
        "pure_target_warp_size",
        "pure_target_is_cpu|amd",
        "pure_target_sm",
        "pure_target_has_wgmma|fma|float8",
        "pure_target_vector_bytes",
        "barrier|spin",
    ],
};

fn define(f: &mut Function<'_>, name: &[&str]) -> Option<()> {
    let s = &f.code;
    match *name {
        ["pure", of @ ("thread" | "block"), "idx", axis @ ("x" | "y" | "z")] => {
            f.result = Some(s.narrow_index(s.along(&format!("gpu.{of}_id"), axis)));
        }
        ["pure", of @ ("block" | "grid"), "dim", axis @ ("x" | "y" | "z")] => {
            f.result = Some(s.narrow_index(s.along(&format!("gpu.{of}_dim"), axis)));
        }
        ["pure", "lane", "id"] => f.result = Some(s.narrow_index(s.ask("gpu.lane_id"))),
        ["pure", "warp", "id"] => f.result = Some(s.narrow_index(s.ask("gpu.subgroup_id"))),
        ["pure", "target", "warp", "size"] => f.result = Some(s.int("i32", warp_size(s, f.target).into())),
        ["pure", "target", ref question @ ..] => f.result = Some(s.int("i32", answer(question, f.target)?.into())),
        ["barrier"] => _ = s.op("gpu.barrier", &[]).add(),
        ["spin"] => _ = s.op("choir.pause", &[]).add(),
        _ => return None,
    }
    Some(())
}

fn answer(question: &[&str], target: Target) -> Option<u32> {
    let has = |requirement: Requirement| requirement.is_met(target).into();
    Some(match question {
        ["is", "cpu"] => matches!(target, Target::Cpu(_)).into(),
        ["is", "amd"] => has(Requirement::Amd),
        ["sm"] => match target {
            Target::Nvptx(sm) => sm.number,
            Target::Cpu(_) | Target::Amdgpu(_) => 0,
        },
        ["has", "wgmma"] => has(Requirement::WGMMA),
        ["has", "fma"] => (target != Target::Cpu(Isa::X86_64)).into(),
        ["has", "float8"] => float8::is_native(target).into(),
        ["vector", "bytes"] => match target {
            Target::Cpu(Isa::X86_64 | Isa::Aarch64) => 16,
            Target::Cpu(Isa::X86_64V3) => 32,
            Target::Cpu(Isa::X86_64V4) => 64,
            Target::Nvptx(_) | Target::Amdgpu(_) => 4,
        },
        _ => return None,
    })
}
