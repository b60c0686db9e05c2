//! Lowers block and warp barriers, and pauses.

use super::cpu;
use crate::ir::{Op, Ordering, rewrite};
use choir_abi::Target;
use choir_compiler::Result;

const WAVE_BARRIER: &str = "amdgcn.wave.barrier";

pub(super) fn lower_barriers(module: Op<'_>, target: Target) -> Result<()> {
    rewrite(module, &["choir.barrier"], |s, op, _| {
        match op.word("scope").unwrap_or_default().as_str() {
            "thread" => {}
            "warp" => _ = s.op("choir.sync_warp", &[s.int("i64", -1)]).add(),
            "block" => _ = s.op("gpu.barrier", &[]).add(),
            scope => {
                let message =
                    format!("a barrier cannot span the {scope}, because blocks need not run at the same time");
                return Err(op.error(message, "end the kernel here, and launch another for the rest"));
            }
        }
        Ok(Some(Vec::new()))
    })?;
    rewrite(module, &["choir.pause"], |s, _, _| {
        match target {
            Target::Cpu(_) => cpu::tell(s, "pause", &[]),
            // Since sm_70 every thread makes progress by itself.
            Target::Nvptx(_) => {}
            // It keeps a lane's last round inside the loop. Outside, that would wait for the lanes that still poll.
            Target::Amdgpu(_) => _ = s.begin_intrinsic(WAVE_BARRIER, &[]).add(),
        }
        Ok(Some(Vec::new()))
    })?;
    rewrite(module, &["gpu.barrier", "choir.aligned_barrier", "choir.sync_warp"], |s, op, operands| {
        match (target, operands) {
            (Target::Cpu(_), &[mask]) if cpu::is_checked(op) => _ = cpu::operation(s, "sync_warp", &[mask], None),
            (Target::Cpu(_), &[mask]) => _ = cpu::meet(s, mask, &[]),
            (Target::Cpu(_), _) => cpu::tell(s, "barrier", &[]),
            (Target::Nvptx(_), &[mask]) => _ = s.op("nvvm.bar.warp.sync", &[s.resize(mask, "i32")]).add(),
            // Upstream's `bar.sync` is undefined once a thread of the warp has gone another way.
            (Target::Nvptx(_), _) if op.is("gpu.barrier") => {
                s.begin_intrinsic("nvvm.barrier.cta.sync.all", &[s.int("i32", 0)]).add();
            }
            (Target::Nvptx(_), _) => _ = s.op("nvvm.barrier0", &[]).add(),
            // A wave runs in lockstep, so only the compiler needs holding back.
            (Target::Amdgpu(_), [_]) => {
                s.fence(Ordering::Release, Some("wavefront"));
                s.begin_intrinsic(WAVE_BARRIER, &[]).add();
                s.fence(Ordering::Acquire, Some("wavefront"));
            }
            (Target::Amdgpu(_), _) => _ = s.op("rocdl.barrier", &[]).add(),
        }
        Ok(Some(Vec::new()))
    })
}
