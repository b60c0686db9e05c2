//! Finds the paths that never start a loop over an output, and refuses a kernel in which only some threads take one.
//! Those threads' elements would be lost, and which those are differs by device.

use super::counting;
use super::facts::is_followed;
use super::markers::{Marker, users_frames};
use super::paths::{Ending, Followed, Level, Paths, Relevant, Stage, Stretch};
use super::variance::{Among, Variance};
use crate::analysis::closure;
use crate::ir::Value;
use crate::{Error, Result};
use choir_abi::Param;
use std::collections::HashSet;

const HELP: &str = "let every thread run the loop, and inside it test the element's index and write `continue`; for one \
                    thread to write a result, take a `Scatter<T>`";

/// What can become of a loop that has not started.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Outlook {
    starts: bool,
    is_skipped: bool,
    /// On a path that is not doubtful.
    is_really_skipped: bool,
}

/// Says whether every path starts the loop over the output, and over each of its rows.
pub(super) fn check(code: &Relevant<'_, '_>, paths: &Paths, params: &[Param], output: Followed<'_>) -> Result<bool> {
    // A merge forgets flags, such as whether an optional output is there. An earlier branch then seems to decide them.
    check_paths(code, paths, params, output)
        .or_else(|refusal| check_paths(code, &Paths::explore_closely(code, output).ok_or(refusal)?, params, output))
}

fn check_paths(code: &Relevant<'_, '_>, paths: &Paths, params: &[Param], output: Followed<'_>) -> Result<bool> {
    let mut is_never_skipped = true;
    for level in [Level::Whole, Level::Row] {
        let outlooks = outlooks(paths, level);
        is_never_skipped &= !outlooks.iter().any(|outlook| outlook.is_skipped);
        if !is_really_skipped(code, &outlooks) {
            continue;
        }
        check_skipped_alike(code, paths, &outlooks, params, output, level)?;
        if level == Level::Row {
            let advances = paths.stretches.iter().filter(|stretch| stretch.end == Ending::Advance(Level::Whole));
            let starts_row = |stretch: &Stretch| stretch.next.iter().any(|&next| outlooks[next].starts);
            let drops_row = |stretch: &Stretch| stretch.next.iter().any(|&next| outlooks[next].is_really_skipped);
            let used: Vec<Value> = advances.clone().filter(|it| starts_row(it)).map(|it| it.last).collect();
            let unused = advances.filter(|it| drops_row(it) && !used.contains(&it.last)).map(|it| it.last);
            counting::check_dropped(&code.flow, unused, &used, &[])?;
        }
    }
    Ok(is_never_skipped)
}

/// Where the rows of the parameter `index` may be walked more than once, each walk must be for all threads or for none.
pub(super) fn check_each_walk(code: &Relevant<'_, '_>, params: &[Param], index: usize) -> Result<()> {
    let as_own_walk = |call: Value| match Marker::of(call)? {
        Marker::Walk { param, is_borrowed } if param.as_int()? as usize == index => Some((call, is_borrowed)),
        _ => None,
    };
    let walks: Vec<(Value, Value)> = code.kernel.instructions().into_iter().filter_map(as_own_walk).collect();
    if walks.iter().all(|(_, is_borrowed)| is_borrowed.as_int() == Some(0)) {
        return Ok(());
    }
    for (start, _) in walks {
        let output = Followed::Walk(index, &params[index], start);
        let Some(paths) = Paths::explore(code, output, &()) else { continue };
        let outlooks = outlooks(&paths, Level::Row);
        if is_really_skipped(code, &outlooks) {
            check_skipped_alike(code, &paths, &outlooks, params, output, Level::Row)?;
        }
    }
    Ok(())
}

fn is_really_skipped(code: &Relevant<'_, '_>, outlooks: &[Outlook]) -> bool {
    !code.hides_state && outlooks.iter().any(|outlook| outlook.is_really_skipped)
}

fn check_skipped_alike(
    code: &Relevant<'_, '_>,
    paths: &Paths,
    outlooks: &[Outlook],
    params: &[Param],
    output: Followed<'_>,
    level: Level,
) -> Result<()> {
    let who = if level == Level::Whole { Among::GRID } else { Among::BLOCK };
    let variance = Variance::of(code, params, output);
    let Some(branch) = parting_branch(code, paths, outlooks, |branch| variance.differs(branch, who)) else {
        return Ok(());
    };
    let message = format!(
        "only some threads may reach the loop over {}, which would drop other elements on each device",
        output.name(level)
    );
    Err(Error::kernel(message, HELP, users_frames(branch)))
}

/// The last branch at which some threads may go towards the loop, and others past it.
fn parting_branch(
    code: &Relevant<'_, '_>,
    paths: &Paths,
    outlooks: &[Outlook],
    differs: impl Fn(Value) -> bool,
) -> Option<Value> {
    let parts_threads = |(stretch, outlook): &(&Stretch, &Outlook)| {
        let is_real = outlook.is_really_skipped && !stretch.is_doubtful;
        decides(outlooks, stretch)
            && is_real
            && stretch.end == Ending::Branch
            && differs(stretch.last)
            && !only_foretells(paths, outlooks, stretch, &differs)
    };
    let branches = paths.stretches.iter().zip(outlooks).filter(parts_threads).map(|(stretch, _)| stretch.last);
    branches.max_by_key(|branch| code.flow.order.iter().position(|&block| block == branch.block()))
}

/// Whether one way of a branch may just know the answer to a test that the other way has yet to make. After
/// `if thread < n { … }`, LLVM leaves `if n == 0 { return }` to the threads that skipped the braces.
fn only_foretells(paths: &Paths, outlooks: &[Outlook], branch: &Stretch, differs: impl Fn(Value) -> bool) -> bool {
    let is_open = |index: &usize| outlooks[*index].starts && outlooks[*index].is_skipped;
    let (open, decided): (Vec<usize>, Vec<usize>) = branch.next.iter().copied().partition(is_open);
    let is_branch = |&index: &usize| paths.stretches[index].end == Ending::Branch;
    let next_branches = |index: usize| paths.stretches[index].next.iter().copied().filter(is_branch);
    let branches_from = |starts: Vec<usize>| closure(starts.into_iter().filter(is_branch), next_branches);
    let last = |index: usize| paths.stretches[index].last;
    let later = branches_from(open);
    let common: HashSet<Value> = later.iter().copied().map(last).collect();
    let own = branches_from(decided).into_iter().map(last).filter(|it| !common.contains(it));
    let known = tested_by(own.chain([branch.last]));
    let to_come = later.into_iter().filter(|&index| decides(outlooks, &paths.stretches[index])).map(last);
    !tested_by(to_come.filter(|&it| !differs(it))).is_disjoint(&known)
}

/// The values from which the branches' conditions are worked out.
fn tested_by(branches: impl Iterator<Item = Value>) -> HashSet<Value> {
    let is_choice = |branch: &Value| branch.block().successors().len() > 1;
    let sources =
        |value: Value| if value.is_instruction() && is_followed(value, true) { value.operands() } else { Vec::new() };
    let tested = closure(branches.filter(is_choice).map(|branch| branch.operand(0)), sources);
    tested.into_iter().filter(|value| !value.is_constant()).collect()
}

/// Whether the ways on from a stretch differ in what can become of the loop. One that only panics does not count.
fn decides(outlooks: &[Outlook], stretch: &Stretch) -> bool {
    let ways = stretch.next.iter().map(|&next| (outlooks[next].starts, outlooks[next].is_skipped));
    ways.filter(|&way| way != (false, false)).collect::<HashSet<_>>().len() > 1
}

/// The outlook at the start of each stretch.
fn outlooks(paths: &Paths, level: Level) -> Vec<Outlook> {
    let mut outlooks = vec![Outlook::default(); paths.stretches.len()];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (index, stretch) in paths.stretches.iter().enumerate().rev() {
            let any = |holds: fn(Outlook) -> bool| stretch.next.iter().any(|&next| holds(outlooks[next]));
            let outlook = match stretch.end {
                _ if stretch.progress.at(level) != Stage::Waiting => continue,
                Ending::Advance(advanced) if advanced == level => Outlook { starts: true, ..Outlook::default() },
                _ if stretch.closes(level) => {
                    Outlook { starts: false, is_skipped: true, is_really_skipped: !stretch.is_doubtful }
                }
                _ => Outlook {
                    starts: any(|next| next.starts),
                    is_skipped: any(|next| next.is_skipped),
                    is_really_skipped: any(|next| next.is_really_skipped),
                },
            };
            has_changed |= std::mem::replace(&mut outlooks[index], outlook) != outlook;
        }
    }
    outlooks
}
