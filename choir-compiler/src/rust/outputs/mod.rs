//! Audits what a kernel does with each `Out`: that no result depends on which thread gets which element, and whether
//! the kernel overwrites it.
//!
//! The audit reads a second copy of the kernel, in which `Out`'s iterators call [`markers`]. The copy that is compiled
//! has none, unless the audit cannot decide: then the marked copy is compiled, with a [`guard`].

mod counting;
mod early_ends;
mod facts;
pub(super) mod guard;
pub(super) mod markers;
mod overwrites;
mod paths;
mod skips;
mod variance;

use crate::Result;
use crate::ir::{Module, Value};
use choir_abi::Param;
use paths::{Followed, Paths, Relevant};

/// What the audit found in a kernel that it does not refuse.
pub(super) struct Findings {
    /// For each parameter, [`Param::overwrites`].
    pub overwrites: Vec<bool>,
    /// Whether a loop over an output may end early, for all that the audit can tell.
    pub needs_guard: bool,
}

/// `kernel` is flattened, and has its markers.
pub(super) fn audit(module: &Module<'_>, kernel: Value, params: &[Param]) -> Result<Findings> {
    let code = Relevant::of(module, kernel, &[]);
    counting::check(kernel, &code.flow)?;
    let mut findings = Findings { overwrites: vec![false; params.len()], needs_guard: false };
    for (index, param) in params.iter().enumerate().filter(|(_, param)| param.kind.is_out()) {
        let output = Followed::One(index, param);
        let Some(paths) = Paths::explore(&code, output, &()) else {
            findings.needs_guard = true;
            continue;
        };
        let runs_to_end = early_ends::check(&code, &paths, output)?;
        let is_never_skipped = skips::check(&code, &paths, params, output)?;
        skips::check_each_walk(&code, params, index)?;
        findings.needs_guard |= !runs_to_end;
        findings.overwrites[index] = runs_to_end && is_never_skipped && overwrites::holds(module, kernel, index, param);
    }
    // The guard sees only the loops that start.
    if findings.needs_guard
        && let Some(paths) = Paths::explore(&code, Followed::Any, &())
    {
        skips::check(&code, &paths, params, Followed::Any)?;
    }
    Ok(findings)
}
