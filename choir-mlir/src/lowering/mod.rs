//! Lowers a `gpu.module` to the `llvm` dialect for one target. Device operations and users' files share it.

mod amd_matrix;
mod amd_rows;
mod check;
mod convert_math;
mod convert_nvgpu;
mod convert_to_llvm;
pub(crate) mod cpu;
mod emulate_async_copy;
mod emulate_ldmatrix;
mod emulate_mma;
mod expand_block_collectives;
mod expand_subgroup_ops;
mod expand_warp_collectives;
pub(crate) mod lanes;
mod lower_barriers;
mod lower_indices;
mod lower_lanes;
mod matches;
mod requirements;
mod scope_atomics;
#[cfg(test)]
mod tests;
mod tidy_symbols;

pub(crate) use expand_block_collectives::{BLOCK_VARIABLES, reduce_whole_block};
pub(crate) use matches::match_any;

use crate::ir::Op;
use choir_abi::Target;
use choir_compiler::Result;

type Expansion = fn(Op<'_>, Target) -> Result<()>;

/// Each of these may leave operations for the later ones.
const EXPANSIONS: &[Expansion] = &[
    check::check_input,
    convert_nvgpu::convert_nvgpu,
    emulate_async_copy::emulate_async_copy,
    emulate_ldmatrix::emulate_ldmatrix,
    emulate_mma::emulate_mma,
    expand_subgroup_ops::expand_subgroup_ops,
    expand_block_collectives::expand_block_collectives,
    expand_warp_collectives::expand_warp_collectives,
    lower_lanes::lower_lanes,
    lower_barriers::lower_barriers,
    lower_indices::lower_indices,
    scope_atomics::scope_atomics,
    convert_math::convert_math,
];

/// Lowers `module`, a `gpu.module`, in place. It gives the lowest PTX version that its operations need, times ten.
pub(crate) fn lower(module: Op<'_>, target: Target) -> Result<u32> {
    // Errors name the user's operation, and not what it would have become.
    let written = check::check_requirements(module, target, "nvgpu.")?;
    for pass in EXPANSIONS {
        pass(module, target)?;
    }
    let expanded = check::check_requirements(module, target, "")?;
    convert_to_llvm::convert_to_llvm(module, target)?;
    tidy_symbols::tidy_symbols(module, target)?;
    check::check_converted(module, target)?;
    Ok(written.max(expanded))
}
