//! Gives a run of checks one branch, and leaves out of its test those that another implies, as `x[3 * j + 2]` does
//! `x[3 * j]`. Only if that test fails do the checks run one by one, so the panic is the same.
//!
//! It needs nothing but arithmetic between the checks, which is what `gather_checks` leaves.

use super::check::{Check, all_hold, is_harmless};
use crate::analysis::Flow;
use crate::ir::{Block, Builder, Opcode, Predicate, Value};
use std::collections::HashSet;

/// The values that the later checks need are all held until the branch.
const MOST_CHECKS: usize = 16;

/// What a check asks: that `root * scale + offset` is less than `length`. Nothing in that can overflow.
#[derive(Clone, Copy)]
struct Bound {
    /// It is extended to the width of the length, without a sign.
    root: Value,
    scale: u32,
    offset: u32,
    length: Value,
}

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
    let verdict = |check: Check| match bound_of(check) {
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
    let bounds: Vec<Bound> = checks.iter().filter_map(|&check| bound_of(check)).collect();
    let roots: HashSet<Value> = bounds.iter().map(|bound| bound.root).collect();
    let is_narrow = |bound: &Bound| bound.length.ty().int_bits() <= Some(32);
    checks.len() > 1 && (roots.len() < bounds.len() || (bounds.len() == checks.len() && bounds.iter().all(is_narrow)))
}

/// The check that asks the most of the same index and length.
fn strongest(checks: &[Check], check: Check) -> Check {
    let Some(own) = bound_of(check) else { return check };
    let is_alike = |it: &Bound| it.root == own.root && it.length == own.length && it.scale == own.scale;
    let alike = checks.iter().filter_map(|&other| Some((other, bound_of(other).filter(is_alike)?.offset)));
    alike.max_by_key(|&(_, offset)| offset).map_or(check, |(other, _)| other)
}

/// It is computed anew, since the check's own arithmetic may rest on those that it implies.
fn holds(builder: &Builder, Bound { root, scale, offset, length }: Bound) -> Value {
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

fn bound_of(check: Check) -> Option<Bound> {
    let (index, length) = check.comparison()?;
    let bits = index.ty().int_bits()?;
    let whole = Bound { root: index, scale: 1, offset: 0, length };
    Some(taken_apart(whole).filter(|_| bits == 64).unwrap_or(whole))
}

/// It succeeds if the root is made of a number of at most 32 bits, and of small constants.
fn taken_apart(outer: Bound) -> Option<Bound> {
    use Opcode::*;
    const MOST: u32 = 1 << 20;
    let index = Some(outer.root).filter(|it| it.is_instruction() && (it.is_binary() || it.is_cast()))?;
    let inner = Bound { root: index.operand(0), ..outer };
    let constant = || u32::try_from(index.operand(1).as_int()?).ok();
    let scaled = |factor: u32| Some(Bound { scale: outer.scale.checked_mul(factor)?, ..inner });
    let shifted = || Some(Bound { offset: constant()?.checked_mul(outer.scale)?.checked_add(outer.offset)?, ..inner });
    let next = match index.opcode()? {
        LLVMZExt if inner.root.ty().int_bits()? <= 32 => return Some(inner),
        LLVMAdd => shifted()?,
        LLVMOr if index.is_disjoint() => shifted()?,
        LLVMMul => scaled(constant()?)?,
        LLVMShl => scaled(1u32.checked_shl(constant()?)?)?,
        _ => return None,
    };
    Some(next).filter(|it| it.scale < MOST && it.offset < MOST).and_then(taken_apart)
}
