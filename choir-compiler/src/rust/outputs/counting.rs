//! Refuses what goes by an element's position among those of its thread, since that differs by device.

use super::early_ends::HELP;
use super::markers::{Marker, users_frames};
use crate::analysis::Flow;
use crate::ir::Value;
use crate::{Error, Frame, Result};

const USE_INDEX: &str = "use the index that comes with each element, and write `continue` to pass over one";
const ZIP_OUTPUTS: &str = "index the other side, as in `for (i, y) in y { *y = x[i] }`, and write `continue` to pass over \
                           an element; to walk two outputs, write `a.zip(b)` on the outputs themselves";

/// Each adapter's module in `core::iter::adapters`, which is also its method's name, and what to write instead.
const ADAPTERS: [(&str, &str); 6] = [
    ("enumerate", USE_INDEX),
    ("skip", USE_INDEX),
    ("skip_while", USE_INDEX),
    ("step_by", USE_INDEX),
    ("take", HELP),
    ("zip", ZIP_OUTPUTS),
];
const METHODS: [&str; 2] = ["nth", "last"];
const ITERATORS: [&str; 5] = ["Elements", "GridElements", "dims::DimsElements", "rows::RowIter", "rows::RowElements"];

pub(super) fn check(kernel: Value, flow: &Flow) -> Result<()> {
    let marked = kernel.instructions().into_iter().filter_map(|call| Some((call, Marker::of(call)?)));
    let (advances, others): (Vec<_>, Vec<_>) = marked.partition(|it| matches!(it.1, Marker::Advance { .. }));
    let (walks, elements): (Vec<_>, Vec<_>) = others.into_iter().partition(|it| matches!(it.1, Marker::Walk { .. }));
    for (call, _) in advances {
        if let Some((method, help)) = call.frames().iter().find_map(counting_method) {
            let message = format!("`{method}` goes by one thread's elements of an output, which differ on each device");
            return Err(Error::kernel(message, help, users_frames(call)));
        }
    }

    let is_used = |call: Value| !call.users().is_empty();
    for &(call, marker) in elements.iter().filter(|(call, _)| !is_used(*call)) {
        let used = elements.iter().filter(|&&(other, its)| its.param() == marker.param() && is_used(other));
        let own_walks = walks.iter().filter(|(_, its)| its.param() == marker.param());
        check_dropped(flow, [call], &Vec::from_iter(used.map(|it| it.0)), &Vec::from_iter(own_walks.map(|it| it.0)))?;
    }
    Ok(())
}

/// A `next()` whose item is dropped, before one whose item is used, is `skip` by another name. After one of `walks`, the
/// items are another iterator's.
pub(super) fn check_dropped(
    flow: &Flow,
    dropped: impl IntoIterator<Item = Value>,
    used: &[Value],
    walks: &[Value],
) -> Result<()> {
    let before_use =
        flow.reaching(used.iter().map(|call| call.block()), |block| walks.iter().any(|it| it.block() == block));
    let message = "this drops one element of an output in each thread, and those differ on each device";
    match dropped.into_iter().find(|call| before_use.contains(&call.block())) {
        Some(call) => Err(Error::kernel(message, USE_INDEX, users_frames(call))),
        None => Ok(()),
    }
}

/// The frame's function is spelled `<TYPE as TRAIT>::method`, with all generic arguments.
fn counting_method(frame: &Frame) -> Option<(&'static str, &'static str)> {
    let (receiver, rest) = frame.function.strip_prefix('<')?.split_once(" as core::iter::")?;
    if !ITERATORS.iter().any(|iterator| receiver.contains(&format!("choir_rt::kernel::out::{iterator}<"))) {
        return None;
    }
    let module = receiver.strip_prefix("core::iter::adapters::").and_then(|rest| rest.split("::").next());
    // Every position of a repeated value is alike.
    let is_repeated = module == Some("zip") && receiver.contains("core::iter::sources::repeat::Repeat<");
    let adapter = ADAPTERS.into_iter().find(|(name, _)| module == Some(name) && !is_repeated);
    let method = METHODS.into_iter().find(|name| rest.strip_prefix("traits::iterator::Iterator>::") == Some(name));
    adapter.or(method.map(|name| (name, USE_INDEX)))
}
