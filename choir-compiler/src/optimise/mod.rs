//! What all targets share: a kernel's entries, bounds checks and unrolling.
//!
//! Each back end runs these lists of steps in the order in which they stand here, with its own between them.

mod decided_selects;
pub(crate) mod entry;
pub(crate) mod indices;
mod infer_spaces;
mod launch_proof;
mod local_memory;
pub(crate) mod math_calls;
mod one_latch;
mod print_log;
pub(crate) mod record_panics;
pub(crate) mod remaining_checks;
pub(crate) mod shared_memory;
mod single_rounds;
pub(crate) mod unroll;
pub(crate) mod version_loops;
pub(crate) mod whole_blocks;
pub(crate) mod whole_warps;

use crate::analysis::kept;
use crate::ir::{Module, Value};
use crate::steps::{IrStep, IrStep::*, StageState, Steps};
use crate::{Emitted, Result, Unit, operations, symbols};
use choir_abi::Target;
use entry::{EntryPlan, EntryPoint};
use inkwell::targets::TargetMachine;
use std::collections::BTreeSet;
use std::rc::Rc;

/// A kernel on its way to one target's code.
pub(crate) struct Lowering {
    pub unit: Unit,
    pub machine: Rc<TargetMachine>,
    /// Empty in a target's own steps.
    pub plans: Vec<EntryPlan>,
    /// One for each plan, once they are made.
    pub entries: Vec<EntryPoint>,
    /// The device operations that were linked.
    pub operations: BTreeSet<String>,
    /// All of the result but its bytes.
    pub emitted: Emitted,
}

impl Lowering {
    pub fn new(unit: &Unit, plans: Vec<EntryPlan>, target: Target, version: u32, machine: Rc<TargetMachine>) -> Self {
        let entry = plans[0].symbol.clone();
        let fast = plans.get(1).map(EntryPlan::as_fast);
        let emitted = Emitted {
            target,
            bytes: Vec::new(),
            entry,
            fast,
            version,
            static_shared: 0,
            scratch: 0,
            checks: None,
            check: None,
        };
        Self { plans, ..Self::resume(unit, Vec::new(), emitted, machine) }
    }

    /// For a kernel that has its entries.
    pub fn resume(unit: &Unit, entries: Vec<EntryPoint>, emitted: Emitted, machine: Rc<TargetMachine>) -> Self {
        Self { unit: unit.clone(), machine, plans: Vec::new(), entries, operations: BTreeSet::new(), emitted }
    }

    /// See [`operations::link`].
    pub fn link(&mut self, module: &Module<'_>, wanted: impl Fn(&str) -> bool) -> Result<u32> {
        self.operations.extend(operations::undefined(module, &wanted));
        operations::link(module, &self.unit, self.emitted.target, wanted)
    }

    /// The entries, and the user's functions that stay calls.
    pub fn functions(&self, module: &Module<'_>) -> Vec<Value> {
        self.entries.iter().map(|entry| entry.function).chain(kept::functions(module)).collect()
    }
}

impl StageState for Lowering {
    type Entry = EntryPoint;

    fn entries(&self) -> Vec<EntryPoint> {
        self.entries.clone()
    }

    fn machine(&self) -> Option<&TargetMachine> {
        Some(&self.machine)
    }
}

/// Tidies the code without changing the shape of its loops.
const SIMPLIFY: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,jump-threading,correlated-propagation,sccp,\
                        simplifycfg<no-speculate-blocks>,instcombine<no-verify-fixpoint>,constraint-elimination,adce";
/// Jump threading stops at a loop's header, which is where an iterator's `Option` is. As selects, it folds away.
const UNWRAP: &str = "simplifycfg,instsimplify,correlated-propagation,gvn<no-pre;no-load-pre>";
/// What `version_loops` starts from.
pub(crate) const CANONICAL_LOOPS: &str =
    "simplifycfg<no-speculate-blocks>,loop-mssa(licm),early-cse,loop-simplify,lcssa";

pub(crate) const INLINE: IrStep<Lowering> = Llvm("inline", "always-inline,globaldce");
pub(crate) const INFER_SPACES: IrStep<Lowering> =
    Try("infer_spaces", |module, state| infer_spaces::run(module, &state.machine));
pub(crate) const MEASURE_SHARED: IrStep<Lowering> =
    Try("shared_memory", |module, state| shared_memory::measure(module).map(|it| state.emitted.static_shared = it));

/// What comes before there are entries.
pub(crate) const PREPARE: Steps<Lowering> = &[
    OnModule("symbols", symbols::describe_all),
    MEASURE_SHARED,
    Try("math_calls", |module, state| math_calls::lower(module, state.unit.fast_math)),
];

/// Readies the body to be inlined into the entries.
pub(crate) const ISOLATE: Steps<Lowering> = &[
    WithState("entry.internalise", |module, state| entry::internalise(module, &state.entries)),
    OnModule("symbols", symbols::describe_all),
    // A branch on the target must be gone before an operation that this target lacks is refused.
    Try("operations.link_queries", |module, state| state.link(module, symbols::is_target_query).map(drop)),
];

/// Inlines the body, and folds in what each entry knows.
pub(crate) const SPECIALISE: Steps<Lowering> = &[
    INLINE,
    OnEntries("indices", |module, _, entry| indices::bound(module, entry.function, entry.shape)),
    LlvmOnFunctions("simplify", &[SIMPLIFY, UNWRAP, SIMPLIFY]),
    OnFunctions("one_latch", |_, function| one_latch::run(function)),
    LlvmOnFunctions("close_loops", &["loop-simplify,lcssa"]),
    IfChanges(
        "single_rounds",
        |_, state| state.entries.iter().filter(|entry| single_rounds::run(entry.function)).count() > 0,
        &[LlvmOnFunctions("simplify", &[SIMPLIFY])],
    ),
];

/// Brings arrays into registers ahead of a GPU's proofs. NVIDIA's casts between address spaces would hide how often a loop
/// over one runs, so there it precedes those too.
pub(crate) const UNROLL_EARLY: IrStep<Lowering> = IfChanges("unroll", mark_loops, UNROLL_MARKED);

/// An inner loop's count may show only once the outer loop is unrolled.
pub(crate) const UNROLL_MARKED: Steps<Lowering> =
    &[LlvmOnFunctions("unroll", &[unroll::MARKED, SIMPLIFY, unroll::MARKED, "sroa"])];

/// Leaves loops with plain counters.
pub(crate) const EXPOSE_COUNTERS: Steps<Lowering> = &[
    INFER_SPACES,
    LlvmOnFunctions("unwrap", &[UNWRAP, SIMPLIFY]),
    OnEntries("decided_selects", |_, _, entry| decided_selects::resolve(entry.function)),
];

/// For a GPU: takes from the fast entry the checks that the host can answer for.
pub(crate) const PROVE_AT_LAUNCH: Steps<Lowering> = &[
    LlvmOnFunctions("canonical_loops", &["adce", CANONICAL_LOOPS]),
    IfChanges(
        "launch_proof",
        launch_proof::run,
        &[LlvmOnFunctions("drop_checks", &["simplifycfg<no-speculate-blocks>,instcombine<no-verify-fixpoint>"])],
    ),
];

/// Takes bounds checks out of loops.
pub(crate) const HOIST_CHECKS: Steps<Lowering> =
    &[All(READY_LOOPS), WithState("version_loops", version_all_loops), All(FOLD_TESTS)];

/// What comes before `version_loops`.
pub(crate) const READY_LOOPS: Steps<Lowering> = &[
    LlvmOnFunctions("canonical_loops", &["adce", CANONICAL_LOOPS]),
    TryOnEntries("local_memory", |module, entry| local_memory::check(module, entry.function)),
    IfChanges("unroll", mark_loops, &[]),
    OnFunctions("unroll.by", |_, function| unroll::mark_partial(function)),
];

/// What comes after it.
pub(crate) const FOLD_TESTS: Steps<Lowering> = &[
    LlvmOnFunctions("fold_tests", &["lower-expect,early-cse,instcombine<no-verify-fixpoint>"]),
    OnModule("version_loops.settle_constants", |module| version_loops::settle(module, false)),
    LlvmOnFunctions("drop_slow_paths", &["instsimplify,simplifycfg<no-speculate-blocks>"]),
];

/// Points panics and prints at the launch's `Fault`.
pub(crate) const CONNECT: Steps<Lowering> = &[
    OnEntries("record_panics.add_place", |module, _, entry| record_panics::add_place(module, entry)),
    TryOnEntries("print_log", print_log::connect),
];

pub(crate) const LINK_OPERATIONS: IrStep<Lowering> =
    Try("operations.link", |module, state| state.link(module, |_| true).map(drop));

/// It follows whatever can remove a check, and precedes [`SETTLE`].
pub(crate) const LIST_CHECKS: IrStep<Lowering> = WithState("remaining_checks.list", |module, state| {
    let Emitted { entry, fast, checks, .. } = &mut state.emitted;
    let usual = module.function(fast.as_ref().map_or(entry, |fast| &fast.entry));
    let earlier = checks.take().unwrap_or_default();
    *checks = usual.map(|usual| remaining_checks::list(usual, state.unit.sites.len(), &earlier));
});

/// It follows the last optimisation.
pub(crate) const SETTLE: IrStep<Lowering> =
    OnModule("version_loops.settle", |module| version_loops::settle(module, true));

fn mark_loops(module: &Module<'_>, state: &mut Lowering) -> bool {
    state.functions(module).into_iter().filter(|&function| unroll::mark(module, function)).count() > 0
}

fn version_all_loops(module: &Module<'_>, state: &mut Lowering) {
    state.functions(module).into_iter().for_each(|function| version_loops::run(function, state.unit.proved_checks));
}
