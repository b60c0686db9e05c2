//! The passes of the `pto` dialect, in the order in which they run.

mod add_scratch;
mod check_transfers;
mod lower_frontend_pipe_ops;
mod pair_pipes;
mod plan_memory;
mod resolve_buffers;
pub(super) mod set_arch;
mod supply_rings;

use crate::ir::Op;
use crate::{Options, Pass};
use choir_compiler::{Error, Result};

pub(crate) const PASSES: &[Pass] = &[
    Pass {
        name: "pto-arch",
        summary: "Set the generation, whatever pto.target_arch says",
        options: &["a2", "a3", "a5"],
        run: set_arch::run,
    },
    Pass {
        name: "pto-lower-frontend-pipe-ops",
        summary: "Give each pipe a handle and a ring for the generation",
        options: &[],
        run: |root, _| lower_frontend_pipe_ops::run(root),
    },
    Pass {
        name: "pto-pair-pipes",
        summary: "Match the two ends of each pipe, and set flag_base and nosplit",
        options: &[],
        run: |root, _| pair_pipes::run(root).map(drop),
    },
    Pass {
        name: "pto-plan-memory",
        summary: "Give each tile and reserved buffer an address",
        options: &[],
        run: |root, _| plan_memory::run(root),
    },
    Pass {
        name: "pto-resolve-buffers",
        summary: "Replace reserved and imported buffers by their addresses",
        options: &[],
        run: |root, _| resolve_buffers::run(root),
    },
];

/// Runs them all. Each leaves alone what it has already done, so any stage can be compiled. It gives the pushes
/// whose layouts a chip refuses.
pub(super) fn lower(root: Op<'_>, options: &Options) -> Result<Vec<Error>> {
    root.run_passes("lower-affine,arith-expand")?;
    lower_frontend_pipe_ops::run(root)?;
    options.keep_module("lowered", root)?;
    let misfits = pair_pipes::run(root)?;
    plan_memory::run(root)?;
    options.keep_module("planned", root)?;
    resolve_buffers::run(root)?;
    options.keep_module("resolved", root)?;
    Ok(misfits)
}
