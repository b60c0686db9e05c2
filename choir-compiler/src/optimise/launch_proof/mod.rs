//! Takes from a GPU's fast entry the checks that a condition on the launch proves, and makes its indices narrow.
//!
//! The host tests the condition. If that fails it starts the general entry, which panics where the source would.

mod narrow;
mod offsets;
#[cfg(test)]
mod tests;

use super::Lowering;
use super::version_loops::{ProvedChecks, decide};
use crate::analysis::Flow;
use crate::analysis::launch::{LaunchProver, Launches, Needs, Unproved};
use crate::ir::{Block, Module, Value};
use crate::symbols::is_failing;
use choir_abi::{Condition, Slots};
use narrow::{Narrowing, Widths};
use std::collections::HashSet;

/// A proof that would fail launches of this many elements, by their size alone, is of no use.
const MODERATE: i128 = 1 << 16;

/// The loops must be in simplified form. Gives whether it changed anything.
pub(super) fn run(module: &Module<'_>, state: &mut Lowering) -> bool {
    let (Some(fast), Some(entry)) = (&mut state.emitted.fast, state.entries.last()) else { return false };
    let launches = Launches {
        function: entry.function,
        params: &state.unit.params,
        slots: &Slots::of(&state.unit.params).slots,
        bounds: &|index, axis| entry.shape.bounds(index, axis),
        size_of: &|ty| module.size_of(ty),
        warp_size: state.emitted.target.warp_size(),
        moderate: MODERATE,
    };
    fast.condition = specialise(&launches, Widths { wide: 64, narrow: 32 }, state.unit.proved_checks);
    true
}

/// A branch to a panic.
struct Check {
    block: Block,
    condition: Value,
    /// The condition's value that avoids the panic.
    passing: bool,
}

impl Check {
    fn in_block(block: Block) -> Option<Self> {
        let (condition, then, otherwise) = block.terminator().as_branch().filter(|it| it.0.is_instruction())?;
        let passing = is_failing(otherwise);
        (is_failing(then) != passing).then_some(Self { block, condition, passing })
    }
}

/// Rewrites the function for the launches that meet the result.
fn specialise(launches: &Launches<'_>, widths: Widths, proved_checks: ProvedChecks) -> Condition {
    let flow = Flow::of(launches.function);
    let loops = flow.loops();
    offsets::join(&flow, &loops);
    let mut prover = LaunchProver::new(launches, &flow, &loops);
    let proved = prove_checks(&mut prover, &flow);
    let needs = proved.iter().fold(Needs::default(), |all, (_, needs)| all.and(needs));
    let gone = proved.iter().map(|(check, _)| check.block.terminator()).collect();

    let narrowing = Narrowing::plan(&mut prover, launches, &flow, widths, &needs, &gone);
    let condition = prover.condition(&needs.and(&narrowing.needs));
    narrowing.apply(&flow);
    proved.iter().for_each(|(check, _)| decide(check.block, check.passing, proved_checks));
    condition
}

fn prove_checks(prover: &mut LaunchProver<'_>, flow: &Flow) -> Vec<(Check, Needs)> {
    let mut proved = Vec::new();
    let mut doubted_limits = HashSet::new();
    let limits =
        |check: &Check| check.condition.operands().into_iter().filter(|it| !it.is_instruction() && !it.is_constant());
    for check in flow.order.iter().filter_map(|&block| Check::in_block(block)) {
        match prover.passes(check.block, (check.condition, check.passing)) {
            Ok(needs) => proved.push((check, needs)),
            Err(Unproved::SeemsToFail) => doubted_limits.extend(limits(&check)),
            Err(Unproved::DependsOnData) => {}
        }
    }
    // Whatever keeps `x[i - 1]` in bounds, such as a mask in memory, may do so for `x[i + 1]` too. A test that `x` is
    // long enough for that would fail every launch.
    proved.retain(|(check, needs)| needs.is_nothing() || !limits(check).any(|limit| doubted_limits.contains(&limit)));
    proved
}
