//! Gives a cheaper instruction to each shuffle whose source depends on the lane's number alone.
//!
//! `ds_bpermute` takes a register for its address, and a round trip through the LDS unit. DPP and `v_permlane` take
//! neither, and `ds_swizzle` only the trip. Each reads the source lane directly, so no other lane need be there.

mod moves;
mod sources;

use crate::ir::{Builder, Module, Predicate, Value};
use crate::optimise::Lowering;
use choir_abi::Target;
use moves::Choice;
use std::collections::HashMap;

/// Gives whether it changed any.
pub(super) fn run(module: &Module<'_>, state: &mut Lowering) -> bool {
    let Target::Amdgpu(gfx) = state.emitted.target else { return false };
    let mut choices: HashMap<Value, Option<Choice>> = HashMap::new();
    let mut chosen = Vec::new();
    for shuffle in module.calls("llvm.amdgcn.ds.bpermute") {
        let address = shuffle.operand(0);
        let choose = || moves::choose(gfx, &sources::of(address, gfx.wave_size())?);
        chosen.extend(choices.entry(address).or_insert_with(choose).map(|choice| (shuffle, choice)));
    }
    for &(shuffle, choice) in &chosen {
        let code = Builder::before(shuffle);
        let (address, own) = (shuffle.operand(0), shuffle.operand(1));
        let moved = choice.movement.emit(&code, own);
        let result =
            if choice.needs_select { code.select(is_own(&code, address, gfx.wave_size()), own, moved) } else { moved };
        shuffle.replace(result);
    }
    !chosen.is_empty()
}

/// Whether a shuffle's `address` is that of this very lane.
fn is_own(code: &Builder, address: Value, wave_size: u32) -> Value {
    let count = |half: &str, below| code.intrinsic(&format!("llvm.amdgcn.mbcnt.{half}"), &[], &[code.i32(!0), below]);
    let lane = count("hi", count("lo", code.i32(0)));
    let source = code.and(code.lshr(address, code.i32(2)), code.i32(wave_size - 1));
    code.compare(Predicate::LLVMIntEQ, source, lane)
}
