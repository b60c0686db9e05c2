//! The faults of the AMDGPU back end.

mod byte_products;
mod carries;
mod else_values;
mod equal_constants;
mod final_traps;
mod half_products;
mod masked_products;
mod narrow_divisions;
mod short_casts;
mod sign_bytes;
mod signalling_nans;
mod subtractions_from_zero;
mod vector_negations;
mod veil;

use crate::ir::Module;
use crate::optimise::Lowering;
use crate::steps::{IrStep::*, Steps};
use choir_abi::{Gfx, Target};

pub(super) const STEPS: Steps<Lowering> = &[
    If(|_, _| crate::ir::llvm_version() >= 23, &[OnFunctions("short_casts", |_, function| short_casts::run(function))]),
    If(
        |_, state| state.emitted.target == Target::Amdgpu(Gfx::Gfx11),
        &[OnFunctions("final_traps", |_, function| final_traps::run(function))],
    ),
    OnFunctions("vector_negations", |_, function| vector_negations::run(function)),
    OnFunctions("byte_products", |_, function| byte_products::run(function)),
    OnFunctions("narrow_divisions", |_, function| narrow_divisions::run(function)),
    OnFunctions("masked_products", |_, function| masked_products::run(function)),
    WithState("sign_bytes", hide_sign_bytes),
    OnFunctions("carries", |_, function| carries::run(function)),
    OnFunctions("equal_constants", |_, function| equal_constants::run(function)),
    OnFunctions("subtractions_from_zero", |_, function| subtractions_from_zero::run(function)),
    OnFunctions("half_products", |_, function| half_products::run(function)),
    If(
        |_, state| state.emitted.target != Target::Amdgpu(Gfx::Gfx12),
        &[OnFunctions("signalling_nans", |_, function| signalling_nans::run(function))],
    ),
    // The others add instructions that this must see.
    OnFunctions("else_values", |_, function| else_values::run(function)),
];

fn hide_sign_bytes(module: &Module<'_>, state: &mut Lowering) {
    let has_sdwa = !matches!(state.emitted.target, Target::Amdgpu(Gfx::Gfx11 | Gfx::Gfx12));
    module.definitions().into_iter().for_each(|function| sign_bytes::run(function, has_sdwa));
}
