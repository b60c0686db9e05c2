//! Answers each vote on which lanes are there, where the whole wave is sure to be.
//!
//! Reductions, scans and matrix operations all start with one, and then lose their path for a wave that is short.

use crate::ir::{Module, Value};
use crate::optimise::Lowering;
use crate::optimise::whole_warps::{Vote, answer_votes};

pub(super) const TIDY: &str = "function(instcombine<no-verify-fixpoint>,simplifycfg,early-cse,adce),globaldce";

pub(super) fn answer(_: &Module<'_>, state: &mut Lowering) -> bool {
    let vote = Vote { is_one: counts_lanes, whole: -1, compared: -1 };
    let wave_size = state.emitted.target.warp_size();
    state.entries.iter().filter(|&&entry| answer_votes(entry, vote, wave_size, false)).count() > 0
}

fn counts_lanes(call: Value) -> bool {
    call.callee_name().starts_with("llvm.amdgcn.ballot.") && call.operand(0).as_int().is_some_and(|vote| vote != 0)
}
