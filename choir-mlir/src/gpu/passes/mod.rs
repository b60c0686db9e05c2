//! The passes that only users' files need.

pub(crate) mod apply_schedule;
mod check_vectors;
mod convert_small_floats;
mod copy_in_loops;
pub(crate) mod emulate_clusters;
mod emulate_subgroup_mma;
mod expand_atomics;
mod expand_fragment_math;
mod expand_math;
mod expand_reshapes;
mod expand_softmax;
mod expand_transfers;
mod expand_vectors;
mod give_streams;
mod index_to_arith;
pub(crate) mod lower_asserts;
pub(crate) mod lower_host;
mod lower_printf;
pub(crate) mod map_to_grid;
mod mark_rules;
pub(crate) mod merge_twins;
mod note_lines;
mod pass_tensor_maps;
mod place_allocations;
mod plain_host_types;
mod prepare_linalg;
pub(crate) mod sink_into_launches;
pub(crate) mod widen_accesses;

use crate::ir::Op;
use choir_abi::{Site, Target};
use choir_compiler::Result;

/// Moves the body of each `gpu.launch` to a kernel of its own.
pub(crate) fn outline(module: Op<'_>) -> Result<()> {
    if !module.find("gpu.launch").is_empty() {
        module.run_passes("gpu-launch-sink-index-computations,gpu-kernel-outlining")?;
    }
    pass_tensor_maps::run(module);
    Ok(())
}

/// Lowers a user's `gpu.module` to the `llvm` dialect. It gives the lowest PTX version that it needs, times ten.
pub(crate) fn lower_device(module: Op<'_>, target: Target, sites: &mut Vec<Site>) -> Result<u32> {
    check_vectors::run(module)?;
    expand_reshapes::run(module)?;
    mark_rules::run(module)?;
    super::linalg::expand(module, Some(target))?;
    expand_softmax::run(module)?;
    place_allocations::run(module)?;
    lower_asserts::run(module, sites)?;
    note_lines::run(module, sites);
    lower_printf::run(module)?;
    copy_in_loops::run(module)?;
    let uses = |prefix| module.walk().iter().any(|op| op.name().starts_with(prefix));
    let expansions = [
        ("linalg.", "convert-linalg-to-loops"),
        ("scf.forall", "scf-forall-to-for"),
        ("complex.", "convert-complex-to-standard"),
    ];
    expansions.iter().filter(|(prefix, _)| uses(prefix)).try_for_each(|(_, pass)| module.run_passes(pass))?;
    expand_math::run(module)?;
    expand_atomics::run(module)?;
    expand_vectors::run(module)?;
    widen_accesses::run(module)?;
    convert_small_floats::run(module)?;
    match target {
        Target::Nvptx(_) => expand_fragment_math::run(module)?,
        Target::Cpu(_) | Target::Amdgpu(_) => emulate_subgroup_mma::run(module)?,
    }
    crate::lowering::lower(module, target)
}
