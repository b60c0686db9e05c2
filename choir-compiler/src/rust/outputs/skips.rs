//! Finds the paths that never start a loop over an output, and refuses a kernel in which only some threads take one.
//! Those threads' elements would be lost, and which those are differs by device.

use super::markers::users_frames;
use super::paths::{Code, End, Level, Paths, Stage, Stretch};
use super::variance::{Among, Variance};
use crate::{Error, Result};
use choir_abi::Param;

const HELP: &str = "let every thread run the loop, and inside it test the element's index and write `continue`; for one \
                    thread to write a result, take a `Scatter<T>`";

/// What can become of a loop that has not started.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Outlook {
    starts: bool,
    is_skipped: bool,
}

/// Says whether every path starts the loop over the output, and over each of its rows.
pub(super) fn check(code: &Code<'_, '_>, paths: &Paths, param: &Param) -> Result<bool> {
    let mut is_never_skipped = true;
    for (level, who) in [(Level::Whole, Among::GRID), (Level::Row, Among::BLOCK)] {
        let outlooks = outlooks(paths, level);
        if !outlooks.iter().any(|outlook| outlook.is_skipped) {
            continue;
        }
        is_never_skipped = false;
        let variance = Variance::of(code.kernel, &code.flow);
        let parts_threads = |stretch: &&Stretch| {
            // A way that leads only to panics decides nothing.
            let mut ways = stretch.next.iter().map(|&next| outlooks[next]).filter(|way| *way != Outlook::default());
            let decides = ways.next().is_some_and(|first| ways.any(|way| way != first));
            decides && stretch.end == End::Branch && !stretch.is_doubtful && variance.differs(stretch.last, who)
        };
        // The last such branch is nearest to the loop.
        let order = |stretch: &&Stretch| code.flow.order.iter().position(|&block| block == stretch.last.block());
        let parting = paths.stretches.iter().filter(parts_threads).max_by_key(order);
        if let Some(stretch) = parting.filter(|_| !code.hides_state) {
            let message = format!(
                "only some threads may reach the loop over {}, which would drop other elements on each device",
                level.name(param)
            );
            return Err(Error::kernel(message, HELP, users_frames(stretch.last)));
        }
    }
    Ok(is_never_skipped)
}

/// The outlook at the start of each stretch.
fn outlooks(paths: &Paths, level: Level) -> Vec<Outlook> {
    let mut outlooks = vec![Outlook::default(); paths.stretches.len()];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (index, stretch) in paths.stretches.iter().enumerate().rev() {
            let outlook = match stretch.end {
                _ if stretch.progress.at(level) != Stage::Waiting => continue,
                End::Advance(advanced) if advanced == level => Outlook { starts: true, is_skipped: false },
                _ if stretch.closes(level) => Outlook { starts: false, is_skipped: true },
                _ => Outlook {
                    starts: stretch.next.iter().any(|&next| outlooks[next].starts),
                    is_skipped: stretch.next.iter().any(|&next| outlooks[next].is_skipped),
                },
            };
            has_changed |= std::mem::replace(&mut outlooks[index], outlook) != outlook;
        }
    }
    outlooks
}
