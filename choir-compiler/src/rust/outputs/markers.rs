//! The calls by which `Out`'s iterators tell the audit what they do. `choir-rt/src/kernel/audit.rs` makes them.

use crate::Frame;
use crate::ir::{Module, Position, Value};

/// `i1 ()`: whether to make the other calls.
const IS_AUDITED: &str = "__choir_is_audited";
const ADVANCE: &str = "__choir_audit_advance";
const ELEMENT: &str = "__choir_audit_element";
const WALK: &str = "__choir_audit_walk";

/// `param` is the index of the kernel's parameter.
#[derive(Clone, Copy)]
pub(super) enum Marker {
    /// An iterator was asked for its next item. The call returns `has_item`.
    Advance { param: Value, is_in_row: Value, has_item: Value },
    /// An element is handed out. The call returns `address`. `roles` points to the role of each of its bytes.
    Element { param: Value, address: Value, roles: Value },
    /// An iterator over a row is made. If it only borrows the row, another may follow.
    Walk { param: Value, is_borrowed: Value },
}

impl Marker {
    pub fn of(instruction: Value) -> Option<Self> {
        let name = instruction.callee()?.name();
        match (name.as_str(), &instruction.arguments()[..]) {
            (ADVANCE, &[param, is_in_row, has_item]) => Some(Self::Advance { param, is_in_row, has_item }),
            (ELEMENT, &[param, address, roles]) => Some(Self::Element { param, address, roles }),
            (WALK, &[param, is_borrowed]) => Some(Self::Walk { param, is_borrowed }),
            _ => None,
        }
    }

    pub fn param(self) -> Value {
        let (Self::Advance { param, .. } | Self::Element { param, .. } | Self::Walk { param, .. }) = self;
        param
    }

    fn result(self) -> Option<Value> {
        match self {
            Self::Advance { has_item: result, .. } | Self::Element { address: result, .. } => Some(result),
            Self::Walk { .. } => None,
        }
    }
}

/// Turns the markers on or off, before any optimisation.
pub(in crate::rust) fn switch(module: &Module<'_>, is_on: bool) {
    for call in module.calls(IS_AUDITED) {
        call.replace(call.ty().constant(is_on.into()));
    }
    for marker in [ADVANCE, ELEMENT, WALK].into_iter().filter_map(|name| module.function(name)) {
        // Each call stays where it is, with its own line.
        marker.add_flags(Position::Function, &["convergent", "nomerge", "nounwind", "willreturn"]);
    }
}

/// Takes the markers out of a flattened kernel.
pub(in crate::rust) fn erase(kernel: Value) {
    for instruction in kernel.instructions() {
        match Marker::of(instruction).map(Marker::result) {
            Some(Some(result)) => instruction.replace(result),
            Some(None) => instruction.erase(),
            None => {}
        }
    }
}

/// Whether a frame is in one of `Out`'s own functions.
fn is_runtimes(frame: &Frame) -> bool {
    let function = frame.function.trim_start_matches('<');
    function.starts_with("choir_rt::")
}

/// The calls that lead to an instruction, up to where they enter the runtime. They are none if it has no line.
pub(super) fn users_frames(instruction: Value) -> Vec<Frame> {
    let mut frames = instruction.frames();
    let is_users = |frame: &Frame| !is_runtimes(frame) && !frame.is_standard();
    let Some(last) = frames.iter().rposition(is_users) else { return Vec::new() };
    frames.truncate(last + frames[last..].iter().take_while(|frame| !is_runtimes(frame)).count());
    frames.pop_if(|frame| frame.line == 0 && frame.is_standard());
    if frames.iter().any(|frame| frame.line == 0 && !frame.is_standard()) { Vec::new() } else { frames }
}
