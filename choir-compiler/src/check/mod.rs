//! Marks what the checker follows, in a kernel's code as it was written.
//!
//! A mark is a call that the optimiser can neither drop nor merge, so it stays even where its access does not. The CPU's
//! back end makes the marks into tests.

pub(crate) mod accesses;
pub(crate) mod marks;
pub(crate) mod overflow;
pub(crate) mod rules;
pub(crate) mod sites;
pub(crate) mod stops;
pub(crate) mod unchecked;

pub use marks::REQUIRE;
pub use rules::Rule;

use crate::Result;
use crate::ir::{Module, Value};
use choir_abi::Site;

/// Marks a `kernel` that has debug information, and into which all is inlined. `ours` are variables that the lowering
/// has added. The debug information is then dropped.
pub fn mark_lowered(module: &Module<'_>, kernel: Value, ours: &[Value], sites: &mut Vec<Site>) -> Result<()> {
    module.run("function(instsimplify)", None)?;
    accesses::mark(module, kernel, true, ours);
    stops::mark(kernel);
    sites::give(module, kernel, true, sites, |mark| mark.frames().pop().unwrap_or_default());
    module.inner.strip_debug_info();
    Ok(())
}
