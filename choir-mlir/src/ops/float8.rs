//! The instructions that convert between `f32` and the 8-bit floats of the Open Compute Project.
//!
//! NVIDIA's saturate, and give one NaN. AMD's are given only what is in range.

use super::{Function, Group};
use choir_abi::{Gfx, Target};
use choir_compiler::operations::Requirement;

pub(super) const GROUP: Group = Group { define, names: &["pure_math_e4m3|e5m2_narrow|widen"] };

const FIRST_SM: u32 = 89;
const FIRST_PTX: u32 = 81;

pub(super) fn is_native(target: Target) -> bool {
    match target {
        Target::Nvptx(sm) => sm.number >= FIRST_SM,
        Target::Amdgpu(Gfx::Gfx950 | Gfx::Gfx12) => true,
        // The instructions of gfx942 are for formats with other biases, and with no negative zero.
        Target::Amdgpu(Gfx::Gfx90a | Gfx::Gfx942 | Gfx::Gfx10_3 | Gfx::Gfx11) | Target::Cpu(_) => false,
    }
}

fn define(f: &mut Function<'_>, name: &[&str]) -> Option<()> {
    let ["pure", "math", format @ ("e4m3" | "e5m2"), direction @ ("narrow" | "widen")] = *name else { return None };
    f.requirement = Some((Requirement::FasterSince(FIRST_SM, FIRST_PTX), "8-bit floats"));
    let narrows = direction == "narrow";
    let (from, to) = if narrows { ("f32", "i32") } else { ("i32", "f32") };
    let [value] = f.takes([from]);
    let s = &f.code;
    let amds_name = if format == "e4m3" { "fp8" } else { "bf8" };
    f.result = Some(match f.target {
        Target::Nvptx(_) if is_native(f.target) && narrows => {
            let ptx = format!("cvt.rn.satfinite.{format}x2.f32 $0, $1, $1;");
            s.resize(s.begin_assembly(&ptx, "=h,f", &[value]).value("i16"), to)
        }
        Target::Nvptx(_) if is_native(f.target) => {
            let ptx = format!("cvt.rn.f16x2.{format}x2 $0, $1;");
            let pair = s.begin_assembly(&ptx, "=r,h", &[s.resize(value, "i16")]).value("i32");
            s.cast_float(s.bitcast(s.resize(pair, "i16"), "f16"), to)
        }
        Target::Amdgpu(_) if is_native(f.target) && narrows => {
            let (high_half, fills_high_half) = (s.int("i32", 0), s.int("i1", 0));
            s.intrinsic(to, &format!("amdgcn.cvt.pk.{amds_name}.f32"), &[value, value, high_half, fills_high_half])
        }
        Target::Amdgpu(_) if is_native(f.target) => {
            s.intrinsic(to, &format!("amdgcn.cvt.f32.{amds_name}"), &[value, s.int("i32", 0)])
        }
        // The runtime asks for the target first, so these calls are never reached.
        Target::Cpu(_) | Target::Nvptx(_) | Target::Amdgpu(_) => s.poison(to),
    });
    Some(())
}
