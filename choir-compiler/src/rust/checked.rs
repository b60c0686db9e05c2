//! Flattens a crate's kernels once more, for the checker. The CPU's code is made of that copy.

use super::flatten::{Flattening, inlining};
use super::outputs::markers;
use crate::Unit;
use crate::check::{overflow, unchecked};
use crate::steps::{IrStep::*, Steps};

/// What comes before flattening.
pub(super) const PLAIN: Steps<Flattening> =
    &[OnModule("markers.switch_off", |module| markers::switch(module, false)), All(COMMON)];
/// The same for kernels whose loops over an `Out` need a guard.
pub(super) const GUARDED: Steps<Flattening> = &[
    OnModule("markers.switch_on", |module| markers::switch(module, true)),
    OnFunctions("inlining.forget_requests", |_, function| inlining::forget_request(function)),
    All(COMMON),
];
const COMMON: Steps<Flattening> = &[
    OnModule("overflow.wrap_ours", overflow::wrap_ours),
    WithState("unchecked", |module, state| {
        unchecked::run(module);
        state.is_checked = true;
    }),
];

/// What the checked copy starts as. Its sites follow the kernel's own, so that one list serves all targets.
pub(super) fn blank(blank: &Unit, plain: &Unit, mode: choir_abi::check::Mode) -> Unit {
    let check = Some(choir_abi::check::Checked { mode, ..Default::default() });
    Unit { sites: plain.sites.clone(), no_bounds_checks: false, check, ..blank.clone() }
}

pub(super) fn attach(plain: &mut Unit, mut checked: Unit) {
    plain.sites = std::mem::take(&mut checked.sites);
    plain.prints |= checked.prints;
    let further = Vec::from_iter(checked.tables.iter().filter(|it| !plain.tables.contains(it)).cloned());
    plain.tables.extend(further);
    plain.checked = Some(Box::new(checked));
}
