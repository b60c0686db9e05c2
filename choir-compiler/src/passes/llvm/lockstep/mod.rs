//! Runs the CPU's threads in the lanes of vectors where each has loops of its own. LLVM vectorises only innermost
//! loops, so it would take such threads one at a time.
//!
//! A group of threads goes through the code together, as a warp does. Each block runs if any lane reaches it, under a
//! mask of those lanes, and a loop goes round until its last lane has left.

mod control;
mod instructions;
mod nest;
mod strides;

use crate::analysis::Flow;
use crate::ir::{Module, Opcode, Predicate, Value};
use choir_abi::{Isa, Target};
use instructions::Form;
use nest::Nest;
use strides::Strides;

/// Two registers of AVX2, which gives a chain of dependent operations something to overlap with.
pub(crate) const LANES: u32 = 16;
const FEWEST_LANES: u32 = 8;
/// A loop must do this many operations on whole vectors for each that goes lane by lane.
const LEAST_GAIN: usize = 6;

/// Clears away the variables that [`control`] passes masks and phis in.
pub(crate) const TIDY: &str = "unreachableblockelim,sroa,instsimplify,jump-threading,instcombine<no-verify-fixpoint>";

/// The loops must be in simplified and LCSSA form. Gives whether it changed anything.
pub(crate) fn run(module: &Module<'_>, function: Value, target: Target) -> bool {
    let flow = Flow::of(function);
    let loops = flow.loops();
    let has_masks = matches!(target, Target::Cpu(Isa::X86_64V3 | Isa::X86_64V4));
    let mut chosen = Vec::new();
    for nest in loops.iter().filter_map(|threads| Nest::of(&flow, &loops, threads)) {
        let lanes = if nest.known_width.is_some_and(|width| width < LANES.into()) { FEWEST_LANES } else { LANES };
        let strides = Strides::of(module, &nest, lanes);
        let is_possible = nest.instructions().all(|it| instructions::form(module, &strides, it).is_some());
        let is_wide = nest.known_width.is_none_or(|width| width >= FEWEST_LANES.into());
        if is_wide && is_possible && gains(module, &flow, &nest, &strides, has_masks) {
            chosen.push((nest, strides));
        }
    }
    // One nest's results are the next one's operands, and only the old code is read, so the order does not matter.
    chosen.iter().for_each(|(nest, strides)| control::emit(module, nest, strides));
    !chosen.is_empty()
}

fn gains(module: &Module<'_>, flow: &Flow, nest: &Nest<'_>, strides: &Strides, has_masks: bool) -> bool {
    let (mut whole, mut piecemeal) = (0, 0);
    for &block in nest.blocks.iter().filter(|&&block| nest.inner.iter().any(|it| it.contains(block))) {
        if flow.guards(block).into_iter().any(|guard| picks_one_thread(strides, guard)) {
            return false;
        }
        for instruction in block.instructions() {
            match instructions::form(module, strides, instruction) {
                Some(Form::Vector | Form::Intrinsic) => whole += 1,
                Some(Form::Consecutive) if has_masks => whole += 1,
                Some(Form::Consecutive | Form::Scattered | Form::Division) => piecemeal += 1,
                _ => {}
            }
        }
    }
    whole > 0 && whole >= LEAST_GAIN * piecemeal
}

/// As `if thread % 32 == 0` does.
fn picks_one_thread(strides: &Strides, (condition, holds): (Value, bool)) -> bool {
    let equal = if holds { Predicate::LLVMIntEQ } else { Predicate::LLVMIntNE };
    condition.is(Opcode::LLVMICmp) && condition.predicate() == equal && {
        let tested = condition.operand(0);
        let index = if tested.is(Opcode::LLVMAnd) { tested.operand(0) } else { tested };
        strides.of_value(index).is_some_and(|stride| stride != 0)
    }
}
