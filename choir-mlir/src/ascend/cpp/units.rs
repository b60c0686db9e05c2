//! Keeps the units of one core in order.
//!
//! On a chip, loads, arithmetic and stores go to separate queues that overlap. Here each operation waits for the one
//! before it, whether or not it needs its result: that is slow, and leaves no hazard.

use choir_abi::ascend::{Action, Function, Space};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unit {
    /// From `mat` to `left` and `right`.
    Mte1,
    /// From global memory.
    Mte2,
    /// To global memory.
    Mte3,
    /// The matrix unit.
    M,
    /// The vector unit.
    V,
    /// Out of `acc`.
    Fix,
}

/// The units that hand data to each other, and so can signal each other.
const NEIGHBOURS: [[Unit; 2]; 5] = [
    [Unit::Mte2, Unit::Mte1],
    [Unit::Mte1, Unit::M],
    [Unit::M, Unit::Fix],
    [Unit::Mte2, Unit::V],
    [Unit::V, Unit::Mte3],
];

pub(super) const WAIT_FOR_ALL: &str = "pipe_barrier(PIPE_ALL);";

/// The one unit that does it, if that is known.
pub(super) fn of(action: &Action, function: &Function) -> Option<Unit> {
    let space = |tile: &usize| function.tiles[*tile].space;
    Some(match action {
        Action::Load { .. } => Unit::Mte2,
        Action::Store { tile, .. } if space(tile) == Space::Acc => Unit::Fix,
        Action::Store { .. } => Unit::Mte3,
        Action::Compute { out, .. } | Action::Extract { out, .. } => match space(out) {
            Space::Vec => Unit::V,
            Space::Left | Space::Right => Unit::Mte1,
            Space::Acc => Unit::M,
            Space::Mat => Unit::Fix,
        },
        _ => return None,
    })
}

/// The lines that make `next`, or with `None` every unit, wait for `busy`.
pub(super) fn wait(busy: Unit, next: Option<Unit>) -> Vec<String> {
    match next.filter(|next| NEIGHBOURS.contains(&[busy, *next]) || NEIGHBOURS.contains(&[*next, busy])) {
        Some(next) => {
            let event = format!("(PIPE_{busy:?}, PIPE_{next:?}, EVENT_ID0);").to_uppercase();
            vec![format!("set_flag{event}"), format!("wait_flag{event}")]
        }
        None => vec![WAIT_FOR_ALL.into()],
    }
}
