//! The back end for the CPU.

mod bfloat_rounding;
mod bisections;
mod block_atomics;
mod block_function;
mod buffers;
mod check;
mod checks;
mod folded_loads;
mod grid_loop;
mod joined_blocks;
mod lockstep;
mod loop_marks;
mod marks;
mod meetings;
mod partial_sums;
mod pauses;
mod pieces;
mod plain_counters;
mod saturating_casts;
mod stretches;
mod stride;
mod thread_loops;
mod whole_values;
mod wide_vectors;
mod word_pairs;

use super::{CodeFormat, Generator, TargetBackend, Tools};
use crate::analysis::{Flow, kept};
use crate::ir::{Builder, Linkage, Module, Value};
use crate::optimise::entry::{self, EntryPlan, EntryPoint};
use crate::optimise::{self, CANONICAL_LOOPS, Lowering, math_calls, record_panics, whole_blocks, whole_warps};
use crate::steps::{IrStep::*, Steps};
use crate::symbols::{self, LINE};
use crate::{Error, Result, System, Unit, names, operations};
use choir_abi::{Isa, Target, partition};
use inkwell::targets::{self, InitializationConfig};

pub(super) struct CpuBackend(pub Isa);

impl TargetBackend for CpuBackend {
    fn initialise(&self, config: &InitializationConfig) {
        targets::Target::initialize_x86(config);
        targets::Target::initialize_aarch64(config);
    }

    fn generator(&self, _: u32, system: System) -> Generator {
        let (architecture, chip) = match self.0 {
            Isa::Aarch64 => ("aarch64", "generic".to_owned()),
            Isa::X86_64 | Isa::X86_64V3 | Isa::X86_64V4 => ("x86_64", Target::Cpu(self.0).to_string()),
        };
        Generator {
            triple: format!("{architecture}-{}", system.in_triple()),
            chip,
            features: String::new(),
            abi: "",
            version: 0,
        }
    }

    fn family(&self) -> Target {
        Target::Cpu(match self.0 {
            Isa::Aarch64 => Isa::Aarch64,
            Isa::X86_64 | Isa::X86_64V3 | Isa::X86_64V4 => Isa::X86_64V3,
        })
    }

    fn symbol(&self, unit: &Unit) -> String {
        names::after(&unit.symbol, &Target::Cpu(self.0).to_string().replace('-', "_"))
    }

    fn plan(&self, unit: &Unit, body: Value) -> Vec<EntryPlan> {
        let general = EntryPlan::general(unit, self.symbol(unit), partition::RUNS);
        if unit.check.is_some() {
            return vec![general];
        }
        let fast = entry::default_grid(unit, !unit.observes_grid).and_then(|(output, block)| {
            // LLVM vectorises no loop over elements that has loops inside it, so the elements then get a thread each.
            if has_nested_loops(body) {
                let block = if block == [1, 1, 1] && unit.block.is_none() { [lockstep::LANES, 1, 1] } else { block };
                return Some(general.fast(output, block, partition::CHUNK, 1));
            }
            (output.grid_axes() > 1).then(|| general.fast(output, block, partition::ROW_RUNS, 0))
        });
        // A loop along a tensor's last axis is vectorised only if its stride is known.
        let has_strides = unit.params.iter().any(|param| param.kind.rank().is_some_and(|rank| rank > 0));
        let fast = fast.or_else(|| has_strides.then(|| general.fast_on_any_grid()));
        [general].into_iter().chain(fast).collect()
    }

    fn steps(&self) -> Steps<Lowering> {
        STEPS
    }

    fn own_steps(&self) -> Steps<Lowering> {
        OWN_STEPS
    }

    fn format(&self) -> CodeFormat {
        CodeFormat { extension: "o", is_text: false, is_linked_in: true }
    }

    fn package(&self, output: &[u8], _: &Tools) -> Result<Vec<u8>> {
        marks::with_sizes(output).map_err(Error::internal)
    }
}

fn has_nested_loops(body: Value) -> bool {
    let loops = Flow::of(body).loops();
    loops.iter().any(|outer| loops.iter().any(|inner| outer.encloses(inner)))
}

const TIDY: &str =
    "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,correlated-propagation,instcombine<no-verify-fixpoint>";

const STEPS: Steps<Lowering> = &[
    All(optimise::PREPARE),
    WithState("block_function.add", block_function::add),
    OnEntries("whole_values.withhold", |module, _, entry| whole_values::withhold_noalias(module, entry.function)),
    OnEntries("wide_vectors.note", |module, _, entry| wide_vectors::note(module, entry.function)),
    All(optimise::ISOLATE),
    All(optimise::SPECIALISE),
    All(optimise::EXPOSE_COUNTERS),
    All(optimise::READY_LOOPS),
    If(is_plain, &[WithState("checks.before_unrolling", checks::hoist_before_unrolling)]),
    All(optimise::FOLD_TESTS),
    OnEntries("cpu.note_lines", |module, _, entry| note_lines(module, entry.function)),
    OnEntries("whole_warps", |_, state, entry| whole_warps::answer(entry, warp_size(state), true)),
    OnEntries("whole_blocks", |_, state, entry| whole_blocks::count(entry, warp_size(state), true)),
    OnModule("meetings", meetings::lower),
    OnEntries("pauses", |module, _, entry| pauses::insert(module, entry)),
    If(
        is_checked,
        &[OnEntries("strays", |_, _, entry| check::strays::run(entry.function)), Try("accesses", check::accesses::run)],
    ),
    All(optimise::CONNECT),
    optimise::LINK_OPERATIONS,
    optimise::INLINE,
    If(
        is_checked,
        &[OnEntries("warps", |module, state, entry| check::warps::run(module, entry.function, warp_size(state)))],
    ),
    OnEntries("block_function.read_values", |module, _, entry| block_function::read_values(module, entry)),
    If(is_plain, &[OnEntries("joined_blocks", |module, _, entry| joined_blocks::run(module, entry))]),
    OnEntries("word_pairs", |_, _, entry| word_pairs::run(entry.function)),
    // The optimiser must not move a shared variable's address into a callee: only the block's function gets the real one.
    OnModule("cpu.expose_calls", |module| link_kept_as(module, Linkage::LLVMExternalLinkage)),
    Llvm("optimise_thread", "thinlto-pre-link<O2>"),
    OnModule("cpu.hide_calls", |module| link_kept_as(module, Linkage::LLVMInternalLinkage)),
    OnFunctions("plain_counters", |_, function| plain_counters::run(function)),
    OnEntries("joined_blocks.note_tiles", |module, _, entry| joined_blocks::note_tiles(module, entry.function)),
    If(is_plain, &[optimise::MEASURE_SHARED]),
    Try("thread_loops", thread_loops::run),
    OnEntries("whole_values.restore", |_, _, entry| whole_values::restore_noalias(entry.function)),
    Llvm("drop_unused", "globaldce"),
    LlvmOnFunctions("tidy_block", &[TIDY, CANONICAL_LOOPS]),
    // In lanes, masks take the place of the branches that tell a loop's slow copy from the other.
    OnFunctions("bisections", |_, function| bisections::mark(function)),
    optimise::LIST_CHECKS,
];

const OWN_STEPS: Steps<Lowering> = &[
    If(
        |_, state| state.emitted.target != Target::Cpu(Isa::Aarch64),
        &[OnFunctions("saturating_casts", |_, function| saturating_casts::lower(function))],
    ),
    If(is_plain, VECTORISE),
    OnEntries("grid_loop", |module, state, entry| grid_loop::add(module, &state.unit, entry.function)),
    OnModule("remaining_checks.note", optimise::remaining_checks::note),
    OnModule("record_panics.define", |module| record_panics::define(module, "", "noinline")),
    If(
        |module, state| is_checked(module, state) || module.function(thread_loops::SCHEDULE).is_some(),
        &[Try("math_calls.link", |module, _| math_calls::link(module))],
    ),
    OnFunctions("partial_sums", |_, function| partial_sums::run(function)),
    WithState("cpu.tune", tune),
    If(
        |_, state| state.emitted.target == Target::Cpu(Isa::X86_64V4),
        &[OnModule("wide_vectors.choose", wide_vectors::choose)],
    ),
    Llvm("optimise", "default<O3>"),
    OnFunctions("folded_loads", |_, function| folded_loads::run(function)),
    optimise::LIST_CHECKS,
    WithState("marks", |module, state| marks::add(module, &state.emitted.entry)),
    WithState("bfloat_rounding", bfloat_rounding::define),
    optimise::SETTLE,
];

const VECTORISE: Steps<Lowering> = &[
    IfChanges("lockstep", run_in_lockstep, &[LlvmOnFunctions("tidy_lanes", &[lockstep::TIDY, CANONICAL_LOOPS])]),
    OnEntries("block_atomics", |_, _, entry| block_atomics::lower(entry.function)),
    IfChanges("stretches", cut_into_stretches, &[LlvmOnFunctions("tidy_stretches", &[TIDY, CANONICAL_LOOPS])]),
    WithState("checks.hoist", checks::hoist),
];

fn is_checked(_: &Module<'_>, state: &Lowering) -> bool {
    state.unit.check.is_some()
}

fn is_plain(module: &Module<'_>, state: &Lowering) -> bool {
    !is_checked(module, state)
}

fn warp_size(state: &Lowering) -> u32 {
    state.unit.warp_size(state.emitted.target)
}

/// Notes the site of each operation that synchronises, before inlining forgets it.
fn note_lines(module: &Module<'_>, function: Value) {
    for call in function.instructions().into_iter().filter(|call| call.is_convergent()) {
        if let Some(site) = operations::site_of(call) {
            let builder = Builder::before(call);
            symbols::describe(builder.call_named(LINE, module.void(), &[builder.i32(site)]).called());
        }
    }
}

fn link_kept_as(module: &Module<'_>, linkage: Linkage) {
    kept::functions(module).into_iter().for_each(|function| function.set_linkage(linkage));
}

fn run_in_lockstep(module: &Module<'_>, state: &mut Lowering) -> bool {
    let has_threads = |entry: &&EntryPoint| entry.shape.block.is_some() || state.unit.observes_grid;
    state.entries.iter().filter(has_threads).filter(|entry| lockstep::run(module, state, entry.function)).count() > 0
}

fn cut_into_stretches(module: &Module<'_>, state: &mut Lowering) -> bool {
    state.entries.iter().filter(|entry| stretches::run(module, &state.unit, entry.function)).count() > 0
}

fn tune(module: &Module<'_>, state: &mut Lowering) {
    for function in module.definitions() {
        state.unit.system.probe_stack(function);
    }
}
