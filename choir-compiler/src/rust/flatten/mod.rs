//! The passes that make a kernel and all that it reaches one piece of code, free of the host.

mod byte_offsets;
pub(super) mod cooperation;
mod cpu_features;
pub(super) mod forbid;
mod host_attributes;
mod host_intrinsics;
mod indirect_calls;
pub(super) mod inlining;
mod inverse_hyperbolics;
pub(super) mod kept_calls;
mod native_halves;
mod note_operations;
mod note_waits;
mod panic_message;
pub(super) mod panics;
mod racy_loads;
mod rows_in_place;
mod shared_sites;

use super::archive::Archive;
use super::tables::TableContent;
use crate::analysis::{Waits, kept};
use crate::check;
use crate::ir::{Module, Value};
use crate::steps::{self, IrStep::*, StageState, Steps};
use crate::{Result, Unit};
use choir_abi::{Site, Table};
use inkwell::targets::TargetMachine;
use std::collections::HashSet;

/// How deep calls through `dyn` and function pointers may nest.
const MOST_INDIRECT: usize = 3;

/// Branches stay branches: an iterator's `Option` threads away only once the entry says that pointers are not null.
const TIDY: &str = "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg<no-speculate-blocks>";

/// It neither merges nor moves an access of anything but a local variable.
const GENTLE: &str = "sroa,instsimplify,simplifycfg<no-speculate-blocks>,sroa";

/// A crate's kernels, on their way to units.
#[derive(Default)]
pub(crate) struct Flattening {
    pub kernels: Vec<Value>,
    /// Those of all the kernels, which may share functions.
    pub sites: Vec<Site>,
    /// For each kernel, whether a device can run it. [`FINISH`] tells.
    pub verdicts: Vec<Result<()>>,
    /// The large constants of all the kernels, once they are taken out.
    pub tables: Vec<(Table, TableContent)>,
    /// That of the kernel which is being cut out.
    pub unit: Unit,
    /// Whether this copy of the kernels is for the checker, and whether its accesses have their marks by now.
    pub is_checked: bool,
    pub is_marked: bool,
}

impl StageState for Flattening {
    type Entry = Value;

    fn entries(&self) -> Vec<Value> {
        self.kernels.clone()
    }

    fn machine(&self) -> Option<&TargetMachine> {
        None
    }
}

/// Inlines all that is linked so far.
pub(crate) const ROUND: Steps<Flattening> = &[
    WithState("flatten.internalise", internalise),
    OnModule("panics.keep_entries", panics::keep_entries),
    OnModule("cpu_features", cpu_features::answer_none),
    OnModule("native_halves", native_halves::replace),
    OnModule("inverse_hyperbolics", inverse_hyperbolics::replace),
    OnModule("host_intrinsics.keep_spins", host_intrinsics::keep_spins),
    Llvm("drop_unused", "globaldce"),
    Try("host_attributes", |module, _| host_attributes::remove(module)),
    LlvmOnFunctions("promote_locals", &["sroa,simplifycfg<no-speculate-blocks>"]),
    If(|_, state| state.is_checked && !state.is_marked, MARK),
    Try("inlining", |module, state| inlining::run(module, &state.kernels, TIDY)),
    If(|_, state| state.is_checked, &[All(DROP_MARKS), All(DROP_MARKS)]),
    OnModule("host_intrinsics.replace", host_intrinsics::replace),
    OnModule("rows_in_place", rows_in_place::run),
    OnModule("racy_loads", racy_loads::lower),
    OnModule("shared_sites", shared_sites::allocate),
    // What is left of a recursive function or of another CPU's code is often dead, once constants have spread.
    LlvmOnFunctions("spread_constants", &[TIDY, "sccp,tailcallelim", TIDY]),
    OnEntries("panics.lower", |module, state, kernel| panics::lower(module, kernel, &mut state.sites)),
    OnEntries("panics.end_thread", |module, _, kernel| panics::end_thread(module, kernel)),
    LlvmOnFunctions("thread_jumps", &[TIDY, "jump-threading", TIDY]),
    Llvm("drop_unused", "globaldce"),
];

const MARK: Steps<Flattening> = &[
    Try("inlining", |module, state| inlining::run(module, &state.kernels, GENTLE)),
    OnModule("rows_in_place", rows_in_place::run),
    OnModule("racy_loads.lower_aggregates", racy_loads::lower_aggregates),
    LlvmOnFunctions("drop_unread_parts", &["sroa,dce"]),
    WithState("accesses.mark", |module, state| {
        let mark = |function| check::accesses::mark(module, function, state.kernels.contains(&function), &[]);
        module.definitions().into_iter().for_each(mark);
        state.is_marked = true;
    }),
    OnEntries("stops", |_, _, kernel| check::stops::mark(kernel)),
];

/// A variable that loses its marks may be what has hidden another.
const DROP_MARKS: Steps<Flattening> = &[
    OnFunctions("accesses.drop_private", |_, function| check::accesses::drop_private(function)),
    LlvmOnFunctions("promote_locals", &[TIDY]),
];

pub(crate) const PROMOTE: Steps<Flattening> =
    &[OnEntries("indirect_calls.promote", |_, _, kernel| indirect_calls::promote(kernel))];

/// Judges the flattened kernels, and fits them for any target.
pub(crate) const FINISH: Steps<Flattening> = &[
    WithState("forbid", judge),
    OnEntries("note_operations", |_, state, kernel| note_operations::run(kernel, &mut state.sites)),
    WithState("note_waits", |module, state| note_waits::run(module, &state.kernels, &mut state.sites)),
    If(|_, state| state.is_checked, &[WithState("sites", give_marks_sites)]),
    OnModule("indirect_calls.number_addresses", indirect_calls::number_addresses),
    OnModule("byte_offsets", byte_offsets::fix),
];

fn internalise(module: &Module<'_>, state: &mut Flattening) {
    let names: HashSet<String> = state.kernels.iter().map(|kernel| kernel.name()).collect();
    module.internalise(|name| names.contains(name));
}

fn give_marks_sites(module: &Module<'_>, Flattening { kernels, sites, .. }: &mut Flattening) {
    for function in kept::all_parts(kernels) {
        check::sites::give(module, function, kernels.contains(&function), sites, panics::users_line);
    }
}

fn judge(module: &Module<'_>, state: &mut Flattening) {
    let waits = Waits::of(module);
    state.verdicts = state.kernels.iter().map(|&kernel| forbid::check(&waits, kernel)).collect();
}

/// Links what the kernels reach, and inlines it into them.
pub(super) fn run(module: &Module<'_>, archive: &Archive<'_>, state: &mut Flattening) -> Result<()> {
    run_rounds(module, archive, state)?;
    // What is refused may be dead, by a constant that a call hides.
    let waits = Waits::of(module);
    let mut doubtful = state.kernels.clone();
    doubtful.retain(|&kernel| kept::parts(kernel).len() > 1 && forbid::check(&waits, kernel).is_err());
    kept::all_parts(&doubtful).into_iter().for_each(inlining::insist);
    if doubtful.is_empty() { Ok(()) } else { run_rounds(module, archive, state) }
}

fn run_rounds(module: &Module<'_>, archive: &Archive<'_>, state: &mut Flattening) -> Result<()> {
    let mut promotions = 0;
    loop {
        steps::run(ROUND, module, state)?;
        // Only now, when the code that formats panics is gone, is `core` worth reading.
        let is_wanted = |symbol: Value| !(symbol.is_function() && panics::is_panic(symbol));
        let mut changed = module.step("link_core", || archive.link_core(module, is_wanted))??;
        if !changed && promotions < MOST_INDIRECT {
            promotions += 1;
            changed = state.kernels.iter().flat_map(|kernel| kernel.instructions()).any(indirect_calls::is_indirect);
            steps::run(PROMOTE, module, state)?;
        }
        if promotions < MOST_INDIRECT && kept::all_parts(&state.kernels).into_iter().any(calls_unrecursive) {
            promotions += 1;
        } else if !changed {
            return Ok(());
        }
    }
}

/// Whether a function is left to inline: one whose recursion has just become a loop, say.
fn calls_unrecursive(function: Value) -> bool {
    let callees = function.instructions().into_iter().filter_map(Value::callee);
    callees
        .filter(|&callee| !callee.is_declaration() && !kept::is_kept(callee))
        .any(|callee| callee.callers().all(|caller| caller != callee))
}
