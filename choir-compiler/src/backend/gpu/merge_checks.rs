//! Gives a run of checks one branch, and leaves out of its test those that another implies, as `x[3 * j + 2]` does
//! `x[3 * j]`. Only if that test fails do the checks run one by one, so the panic is the same.
//!
//! It needs nothing but arithmetic between the checks, which is what `gather_checks` leaves.

use super::check::{Bound, Check, all_hold, is_harmless};
use crate::analysis::Flow;
use crate::ir::{Block, Builder, Predicate, Value};
use std::collections::HashSet;

/// The values that the later checks need are all held until the branch.
const MOST_CHECKS: usize = 16;

/// Gives whether it changed anything.
pub(super) fn run(function: Value) -> bool {
    let flow = Flow::of(function);
    let is_only_way_on =
        |check: &Check| flow.predecessors(check.passing) == [check.block] && check.passing.phis().is_empty();
    let check_ending = |block: Block| Check::ending(block).filter(is_only_way_on);
    let following = |check: &Check| check_ending(check.passing).filter(|next| body(next.block).all(is_harmless));
    let (mut taken, mut runs) = (HashSet::new(), Vec::new());
    for &block in &flow.order {
        let first = check_ending(block).filter(|_| !taken.contains(&block));
        let checks: Vec<Check> = std::iter::successors(first, following).take(MOST_CHECKS).collect();
        taken.extend(checks.iter().map(|check| check.block));
        runs.extend(gains(&checks).then_some(checks));
    }
    runs.iter().for_each(|checks| merge(checks));
    !runs.is_empty()
}

fn body(block: Block) -> impl Iterator<Item = Value> {
    block.instructions().into_iter().filter(move |&it| it != block.terminator())
}

fn merge(checks: &[Check]) {
    let [first, .., last] = *checks else { return };
    let head = first.block.split_off_head(first.block.terminator());
    let jump = head.terminator();
    let builder = Builder::before(jump);
    checks[1..].iter().flat_map(|check| body(check.block)).for_each(|instruction| builder.take(instruction));

    // Each stands where the first that it implies stood, since what follows may be poison if that fails.
    let mut needed: Vec<Check> = checks.iter().map(|&check| strongest(checks, check)).collect();
    let mut seen = HashSet::new();
    needed.retain(|check| seen.insert(check.block));
    let verdict = |check: Check| match check.bound().filter(|bound| !bound.is_signed) {
        Some(bound) => holds(&builder, bound),
        None => check.verdict(&builder, check.condition),
    };
    builder.branch(all_hold(&builder, needed.into_iter().map(verdict)), last.passing, first.block);
    jump.erase();

    // If the others have passed, it is the last that fails.
    last.block.terminator().erase();
    Builder::at_end(last.block).jump(last.failing);
}

/// Whether one test is shorter than the checks' own. Comparisons of 64 bits do not chain well.
fn gains(checks: &[Check]) -> bool {
    let bounds: Vec<Bound> = checks.iter().filter_map(|check| check.bound()).collect();
    let roots: HashSet<Value> = bounds.iter().map(|bound| bound.root).collect();
    let is_narrow = |bound: &Bound| bound.length.ty().int_bits() <= Some(32);
    checks.len() > 1 && (roots.len() < bounds.len() || (bounds.len() == checks.len() && bounds.iter().all(is_narrow)))
}

/// The check that asks the most of the same index and length.
fn strongest(checks: &[Check], check: Check) -> Check {
    let Some(own) = check.bound().filter(|bound| !bound.is_signed) else { return check };
    let is_alike =
        |it: &Bound| it.root == own.root && it.length == own.length && it.scale == own.scale && !it.is_signed;
    let alike = checks.iter().filter_map(|&other| Some((other, other.bound().filter(is_alike)?.offset)));
    alike.max_by_key(|&(_, offset)| offset).map_or(check, |(other, _)| other)
}

/// It is computed anew, since the check's own arithmetic may rest on those that it implies.
fn holds(builder: &Builder, Bound { root, scale, offset, length, .. }: Bound) -> Value {
    let ty = length.ty();
    let mut index = builder.resize(root, ty, false);
    if scale != 1 {
        index = builder.mul(index, ty.constant(scale.into()));
    }
    if offset != 0 {
        index = builder.add(index, ty.constant(offset.into()));
    }
    builder.compare(Predicate::LLVMIntULT, index, length)
}
