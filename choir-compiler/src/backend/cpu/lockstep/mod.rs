//! Runs the CPU's threads in the lanes of vectors where each has loops of its own, or checks on indices that it has
//! computed from data. LLVM vectorises only innermost loops with one way out, so it would take such threads one at a time.
//!
//! A group of threads goes through the code together, as a warp does. Each block runs if any lane reaches it, under a
//! mask of those lanes, and a loop goes round until its last lane has left. Until it has stored anything, a group may
//! also give up, and leave its threads to the original loop. So it can take for granted what is nearly always so.

mod accesses;
mod checks;
mod control;
mod cost;
mod fields;
mod forms;
mod groups;
mod hopes;
mod instructions;
mod loads;
mod nest;
mod peeling;
mod row_tiles;
mod strides;
mod widener;

use super::buffers::Buffers;
use crate::analysis::{Flow, Loop};
use crate::ir::{Block, Module, Opcode, Predicate, Value};
use crate::optimise::Lowering;
use choir_abi::{Isa, Target};
use forms::Plan;
use hopes::Outlook;
use nest::Nest;
use std::collections::HashSet;
use strides::Strides;

/// Two registers of AVX2, which gives a chain of dependent operations something to overlap with.
pub(crate) const LANES: u32 = 16;
const FEWEST_LANES: u32 = 8;
/// For loops that do so little that two registers are not enough.
const MOST_LANES: u32 = 32;
/// Operations that go lane by lane take many times as long to compile, so a function has this many at most.
const MOST_PIECEMEAL: usize = 24;

/// Clears away the variables that [`control`] passes masks and phis in.
pub(crate) const TIDY: &str = "unreachableblockelim,sroa,instsimplify,jump-threading,instcombine<no-verify-fixpoint>";

/// The loops must be in simplified and LCSSA form. Gives whether it changed anything.
pub(crate) fn run(module: &Module<'_>, state: &Lowering, function: Value) -> bool {
    let has_masks = matches!(state.emitted.target, Target::Cpu(Isa::X86_64V3 | Isa::X86_64V4));
    let buffers = Buffers::of(&state.unit, function);
    let (mut tried, mut spent, mut changed) = (HashSet::new(), 0, false);
    loop {
        let flow = Flow::of(function);
        let loops = flow.loops();
        let untried = loops.iter().filter(|threads| tried.insert(threads.header));
        let nests = untried.filter_map(|threads| Nest::of(module, &flow, &loops, threads, &buffers));
        let mut nests = nests.filter(|nest| nest.known_width.is_none_or(|width| width >= FEWEST_LANES.into()));
        let outcome = nests.find_map(|nest| {
            let plans = choose(module, &flow, &nest, &buffers, has_masks)?;
            let piecemeal: usize = plans.iter().map(Plan::piecemeal).sum();
            if spent + piecemeal > MOST_PIECEMEAL {
                return None;
            } else if plans.iter().any(peeling::run) {
                return Some(Outcome::Peeled(nest.threads.header));
            }
            groups::emit(module, &nest, &plans);
            Some(Outcome::Emitted { piecemeal })
        });
        match outcome {
            Some(Outcome::Peeled(header)) => _ = tried.remove(&header),
            Some(Outcome::Emitted { piecemeal }) => spent += piecemeal,
            None => return changed,
        }
        changed = true;
    }
}

enum Outcome {
    /// The loop over threads that starts here must be planned again.
    Peeled(Block),
    Emitted {
        piecemeal: usize,
    },
}

/// The plans for the nest's groups, the boldest first, if it gains by them.
fn choose<'a>(
    module: &Module<'_>,
    flow: &Flow,
    nest: &'a Nest<'a>,
    buffers: &Buffers,
    has_masks: bool,
) -> Option<Vec<Plan<'a>>> {
    let plan_for = |lanes: u32, outlook| {
        let fits = nest.known_width.is_none_or(|width| width >= lanes.into());
        fits.then(|| Plan::of(module, nest, hopes::settle(module, flow, nest, lanes, outlook), buffers, has_masks))?
    };
    let usual = plan_for(LANES, Outlook::Careful).filter(|plan| !cost::is_crowded(plan));
    let plan = usual.or_else(|| plan_for(FEWEST_LANES, Outlook::Careful))?;
    let is_for_one = |it: &&Loop| flow.guards(it.header).into_iter().any(|it| picks_one_thread(&plan.strides, it));
    if nest.inner.iter().any(is_for_one) || !cost::is_worthwhile(module, &plan) {
        return None;
    }
    let is_bolder = |it: &Plan<'_>| it.strides.count_hopes() > plan.strides.count_hopes() && cost::is_small(it);
    let bolder = plan_for(LANES, Outlook::Daring).filter(is_bolder);
    let waits = cost::mostly_waits(module, bolder.as_ref().unwrap_or(&plan));
    let wider = waits.then(|| plan_for(MOST_LANES, Outlook::Daring)).flatten();
    Some(wider.or(bolder).into_iter().chain([plan]).collect())
}

/// As `if thread % 32 == 0` does.
fn picks_one_thread(strides: &Strides, (condition, holds): (Value, bool)) -> bool {
    let equal = if holds { Predicate::LLVMIntEQ } else { Predicate::LLVMIntNE };
    condition.is(Opcode::LLVMICmp) && condition.predicate() == equal && {
        let tested = condition.operand(0);
        let index = if tested.is(Opcode::LLVMAnd) { tested.operand(0) } else { tested };
        strides.is_scalar(index) && !strides.is_uniform(index)
    }
}
