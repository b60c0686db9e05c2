//! Finds the paths that never start a loop over an output, and refuses a kernel in which only some threads take one.
//! Those threads' elements would be lost, and which those are differs by device.

use super::counting;
use super::markers::users_frames;
use super::paths::{Code, End, Level, Output, Paths, Stage, Stretch};
use super::variance::{Among, Variance};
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
pub(super) fn check(code: &Code<'_, '_>, paths: &Paths, params: &[Param], output: Output<'_>) -> Result<bool> {
    let mut is_never_skipped = true;
    for (level, who) in [(Level::Whole, Among::GRID), (Level::Row, Among::BLOCK)] {
        let outlooks = outlooks(paths, level);
        is_never_skipped &= !outlooks.iter().any(|outlook| outlook.is_skipped);
        if code.hides_state || !outlooks.iter().any(|outlook| outlook.is_really_skipped) {
            continue;
        }
        let variance = Variance::of(code, params, output);
        if let Some(branch) = parting_branch(code, paths, &outlooks, |branch| variance.differs(branch, who)) {
            let message = format!(
                "only some threads may reach the loop over {}, which would drop other elements on each device",
                output.name(level)
            );
            return Err(Error::kernel(message, HELP, users_frames(branch)));
        }
        if level == Level::Row {
            let advances = paths.stretches.iter().filter(|stretch| stretch.end == End::Advance(Level::Whole));
            let starts_row = |stretch: &Stretch| stretch.next.iter().any(|&next| outlooks[next].starts);
            let drops_row = |stretch: &Stretch| stretch.next.iter().any(|&next| outlooks[next].is_really_skipped);
            let used: Vec<Value> = advances.clone().filter(|it| starts_row(it)).map(|it| it.last).collect();
            let unused = advances.filter(|it| drops_row(it) && !used.contains(&it.last)).map(|it| it.last);
            counting::check_dropped(&code.flow, unused, &used)?;
        }
    }
    Ok(is_never_skipped)
}

/// The last branch at which some threads may go towards the loop, and others past it.
fn parting_branch(
    code: &Code<'_, '_>,
    paths: &Paths,
    outlooks: &[Outlook],
    differs: impl Fn(Value) -> bool,
) -> Option<Value> {
    let parts_threads = |(stretch, outlook): &(&Stretch, &Outlook)| {
        let ways = stretch.next.iter().map(|&next| (outlooks[next].starts, outlooks[next].is_skipped));
        // A way that leads only to panics decides nothing.
        let decides = ways.filter(|&way| way != (false, false)).collect::<HashSet<_>>().len() > 1;
        let is_real = outlook.is_really_skipped && !stretch.is_doubtful;
        decides && is_real && stretch.end == End::Branch && differs(stretch.last)
    };
    let branches = paths.stretches.iter().zip(outlooks).filter(parts_threads).map(|(stretch, _)| stretch.last);
    branches.max_by_key(|branch| code.flow.order.iter().position(|&block| block == branch.block()))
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
                End::Advance(advanced) if advanced == level => Outlook { starts: true, ..Outlook::default() },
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
