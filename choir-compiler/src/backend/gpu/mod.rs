//! What the back ends for GPUs share. It is no back end itself.

pub(super) mod byte_dots;
mod check;
mod gather_checks;
mod meetings;
mod merge_checks;
mod shared_alignments;
mod short_loops;
pub(super) mod tables;
mod trips;
pub(super) mod wide_copies;
pub(super) mod workarounds;

use crate::Unit;
use crate::analysis::Flow;
use crate::ir::{Module, Value};
use crate::optimise::entry::{self, EntryPlan};
use crate::optimise::{INFER_SPACES, Lowering, UNROLL_MARKED, record_panics, unroll, whole_blocks, whole_warps};
use crate::steps::{IrStep, IrStep::*, Steps};
use crate::symbols::{LINE, RECORD, WAIT_LINE};
use choir_abi::{Cooperation, Geometry, ParamKind, partition};

/// A heavier body hides the latency of memory by itself, and needs every thread that it can get.
const MOST_INSTRUCTIONS_FOR_CHUNKS: usize = 400;

pub(super) fn plan(unit: &Unit, body: Value) -> Vec<EntryPlan> {
    let general = EntryPlan::general(unit, unit.symbol.clone(), partition::STRIDED);
    // Its default grid is cut to what the device holds.
    if unit.cooperation.is_grid() {
        let fast = general.fast_on_any_grid();
        return vec![general, fast];
    }
    let Some((output, block)) = entry::default_grid(unit, false) else {
        let fast = without_elements(unit, &general);
        return [general].into_iter().chain(fast).collect();
    };
    // A kernel that looks at its own index expects a thread for each element.
    let takes_chunks = output == ParamKind::Out && !unit.observes_grid && block[1..] == [1, 1];
    let fast = general.fast(output, block, partition::CHUNK, if takes_chunks { chunk_for(unit, body) } else { 1 });
    vec![general, fast]
}

/// The fast entry of a kernel whose default grid, if it has one, does not give each thread its own elements.
fn without_elements(unit: &Unit, general: &EntryPlan) -> Option<EntryPlan> {
    let kinds = || unit.params.iter().map(|param| param.kind);
    let mut outs = kinds().filter(|kind| kind.is_out()).peekable();
    if outs.peek().is_some() && outs.all(|kind| kind == ParamKind::OutRows) {
        let block = Geometry::default_block(Some(ParamKind::OutRows), false, 1024).map(|size| size as u32);
        return Some(general.fast(ParamKind::OutRows, unit.block.unwrap_or(block), partition::BLOCK_ROWS, 1));
    }
    let has_length = |kind: ParamKind| kind.lengths() > 0 && !matches!(kind, ParamKind::MemRef { .. });
    kinds().any(has_length).then(|| general.fast_on_any_grid())
}

/// As many elements as make a 128-bit access, for a light body whose only loop is over its output.
fn chunk_for(unit: &Unit, body: Value) -> u32 {
    if body.instructions().len() > MOST_INSTRUCTIONS_FOR_CHUNKS || Flow::of(body).loops().len() > 1 {
        return 1;
    }
    let streamed = unit.params.iter().filter(|param| matches!(param.kind, ParamKind::Slice | ParamKind::Out));
    let widest = streamed.map(|param| param.size).max().unwrap_or(16);
    (16 / widest.clamp(1, 16).next_power_of_two()) as u32
}

/// Only the CPU can tell where threads are stuck.
pub(super) const DROP_LINES: IrStep<Lowering> = OnModule("gpu.drop_lines", |module| {
    [LINE, WAIT_LINE].into_iter().flat_map(|name| module.calls(name)).for_each(Value::erase);
});

pub(super) const ANSWER_VOTES: IrStep<Lowering> =
    OnEntries("whole_warps", |_, state, entry| whole_warps::answer(entry, state.emitted.target.warp_size(), false));

pub(super) const COUNT_WARPS: IrStep<Lowering> =
    OnEntries("whole_blocks", |_, state, entry| whole_blocks::count(entry, state.emitted.target.warp_size(), false));

/// It precedes each inference of address spaces.
pub(super) const EXPOSE_ALIGNMENTS: IrStep<Lowering> = OnFunctions("shared_alignments", shared_alignments::run);

/// The entry that an ordinary launch takes. Only that one is worth the time and the size that unrolling costs.
fn usual_entry(state: &Lowering) -> Value {
    state.entries[state.entries.len() - 1].function
}

/// It precedes the proofs, which know little of such loops.
pub(super) const UNROLL_IRREGULAR: IrStep<Lowering> = IfChanges(
    "short_loops.irregular",
    |module, state| short_loops::mark_irregular(module, usual_entry(state)),
    UNROLL_MARKED,
);

/// It follows the proof at the launch, and precedes that in front of each loop.
pub(super) const UNROLL_TINY: IrStep<Lowering> =
    IfChanges("short_loops.tiny", |module, state| short_loops::mark_tiny(module, usual_entry(state)), UNROLL_MARKED);

/// It follows the linking of operations.
pub(super) const OPTIMISE: Steps<Lowering> = &[
    Llvm("inline", "always-inline,globaldce,function(sroa)"),
    EXPOSE_ALIGNMENTS,
    INFER_SPACES,
    WithState("short_loops.unchecked", |module, state| short_loops::mark_unchecked(module, usual_entry(state))),
    WithState("trips.reserve", |_, state| trips::reserve(usual_entry(state))),
    Llvm("optimise", "default<O3>"),
];

/// What tidies the code that a pass adds after the optimiser.
pub(super) const TIDY: IrStep<Lowering> =
    LlvmOnFunctions("tidy", &["early-cse,instcombine<no-verify-fixpoint>,simplifycfg,infer-alignment"]);

/// Then its only loop is that of the grid's last threads, over what is left of a chunk.
fn takes_chunks(_: &Module<'_>, state: &Lowering) -> bool {
    state.emitted.fast.as_ref().is_some_and(|fast| fast.chunk > 1)
}

/// It follows the optimiser, which leaves loops rotated and as small as they get.
pub(super) const UNROLL_TRIPS: Steps<Lowering> = &[
    LlvmOnFunctions("close_loops", &["loop-simplify,lcssa"]),
    If(takes_chunks, &[WithState("trips.spare", |_, state| trips::spare(usual_entry(state)))]),
    IfChanges("trips", |_, state| trips::run(usual_entry(state), trips::MostRounds::on(state.emitted.target)), &[TIDY]),
    IfChanges(
        "trips.release",
        |_, state| trips::release(usual_entry(state)),
        &[LlvmOnFunctions("unroll", &[unroll::MARKED]), TIDY],
    ),
    LlvmOnFunctions("open_loops", &["instsimplify,simplifycfg"]),
];

pub(super) fn has_tables(_: &Module<'_>, state: &Lowering) -> bool {
    !state.unit.tables.is_empty()
}

pub(super) fn has_panics(module: &Module<'_>, _: &Lowering) -> bool {
    module.function(RECORD).is_some()
}

pub(super) const GATHER_PANICS: Steps<Lowering> = &[
    OnEntries("gather_checks", |_, _, entry| gather_checks::run(entry.function)),
    IfChanges(
        "merge_checks",
        |_, state| merge_checks::run(usual_entry(state)),
        &[LlvmOnFunctions("hoist_limits", &["loop-mssa(licm),early-cse"])],
    ),
    OnEntries("record_panics.merge", |module, _, entry| record_panics::merge(module, entry.function)),
];

/// A call would cost a kernel registers, even where it is not made.
pub(super) const INLINE_PANICS: IrStep<Lowering> =
    Llvm("inline_panics", "always-inline,globaldce,function(instsimplify,simplifycfg)");

/// It follows [`INLINE_PANICS`].
pub(super) const MEETINGS: IrStep<Lowering> = If(
    |_, state| state.unit.cooperation != Cooperation::None,
    &[
        Try("meetings", meetings::run),
        Llvm("inline_meetings", "always-inline,globaldce,function(sroa,sccp,simplifycfg)"),
        INFER_SPACES,
        LlvmOnFunctions("tidy_meetings", &["early-cse,instsimplify,simplifycfg,adce"]),
    ],
);
