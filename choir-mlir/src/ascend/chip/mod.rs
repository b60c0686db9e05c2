//! What each generation refuses, as far as the types of tiles show it. `extract/requirements.rs` has the rules that
//! also need values.

pub(super) mod elements;
pub(super) mod layouts;

use crate::ir::Op;
use choir_compiler::Error;

pub(super) struct Refusal {
    /// It follows the operation's name.
    what: String,
    help: String,
}

impl Refusal {
    fn new(what: impl Into<String>, help: impl Into<String>) -> Self {
        Self { what: what.into(), help: help.into() }
    }

    pub fn at(self, op: Op<'_>) -> Error {
        // The lowering has made these of operations with other names.
        let subject = match op.name() {
            "pto.declare_tile" => "this".into(),
            "pto.tpush" => "a push".into(),
            name => format!("`{name}`"),
        };
        op.error(format!("{subject} {}", self.what), self.help)
    }
}
