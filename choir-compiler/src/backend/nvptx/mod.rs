//! The back end for NVIDIA's GPUs.

mod aligned_barriers;
mod cyclic_constants;
mod dp4a;
mod fixed_blocks;
mod fresh_places;
mod saturating_casts;
mod tensor_maps;
mod wide_products;
mod workarounds;

use super::{CodeFormat, Generator, Machine, TargetBackend, Tools, gpu};
use crate::ir::{Attribute, Module, Position, Value};
use crate::optimise::entry::{self, EntryPlan, Passing};
use crate::optimise::{self, Lowering, record_panics};
use crate::steps::{IrStep, IrStep::*, Steps};
use crate::symbols::{SPIN, WHOLE_WARP};
use crate::{Result, Unit};
use choir_abi::{Cooperation, Sm, Target};
use inkwell::llvm_sys::{LLVMCallConv, support::LLVMParseCommandLineOptions};
use inkwell::targets::{self, InitializationConfig};
use std::sync::Once;

/// Address spaces.
const GLOBAL: u32 = 1;
const CONSTANT: u32 = 4;

pub(super) struct NvptxBackend(pub Sm);

impl TargetBackend for NvptxBackend {
    fn initialise(&self, config: &InitializationConfig) {
        static OPTIONS: Once = Once::new();
        targets::Target::initialize_nvptx(config);
        // LLVM ignores those that its version lacks.
        let options = [
            c"choir",
            // Addresses in shared memory take one register, as they do from nvcc. From LLVM 24 the ABI says so.
            c"-nvptx-short-ptr",
            // From LLVM 23 an atomic `f32` addition would be a loop, as the instruction flushes subnormal numbers.
            c"-nvptx-allow-ftz-atomics",
        ];
        let options = options.map(std::ffi::CStr::as_ptr);
        // SAFETY: the strings are static, and no other thread compiles before this has returned.
        OPTIONS
            .call_once(|| unsafe { LLVMParseCommandLineOptions(options.len() as i32, options.as_ptr(), c"".as_ptr()) });
    }

    fn generator(&self, lowest_ptx: u32, _: crate::System) -> Generator {
        let version = self.0.lowest_ptx().max(lowest_ptx);
        let chip = Target::Nvptx(self.0).to_string();
        Generator {
            triple: "nvptx64-nvidia-cuda".into(),
            chip,
            features: format!("+ptx{version}"),
            abi: "shortptr",
            version,
        }
    }

    fn family(&self) -> Target {
        // From `sm_100` on, LLVM's costs differ: some of those chips compute on pairs of floats.
        let number = if self.0.number < 100 { 70 } else { self.0.number };
        Target::Nvptx(Sm { number, specific: false })
    }

    fn plan(&self, unit: &Unit, body: Value) -> Vec<EntryPlan> {
        gpu::plan(unit, body)
    }

    fn steps(&self) -> Steps<Lowering> {
        STEPS
    }

    fn format(&self) -> CodeFormat {
        CodeFormat { extension: "ptx", is_text: true, is_linked_in: false }
    }

    fn package(&self, output: &[u8], _: &Tools) -> Result<Vec<u8>> {
        Ok([output, &[0]].concat())
    }
}

const STEPS: Steps<Lowering> = &[
    All(optimise::PREPARE),
    gpu::DROP_LINES,
    // Each thread makes progress by itself, and the hint would only hold the optimiser back.
    OnModule("nvptx.drop_spins", |module| module.calls(SPIN).into_iter().for_each(Value::erase)),
    WithState("nvptx.add_kernels", add_kernels),
    WithState("tables.place", |module, state| gpu::tables::place(module, &state.unit.tables, GLOBAL)),
    All(optimise::ISOLATE),
    All(optimise::SPECIALISE),
    optimise::UNROLL_EARLY,
    gpu::EXPOSE_ALIGNMENTS,
    All(optimise::EXPOSE_COUNTERS),
    gpu::UNROLL_IRREGULAR,
    All(optimise::PROVE_AT_LAUNCH),
    gpu::UNROLL_TINY,
    All(optimise::HOIST_CHECKS),
    TryOnEntries("tensor_maps", |module, entry| tensor_maps::keep_in_place(module, entry.function)),
    gpu::ANSWER_VOTES,
    gpu::COUNT_WARPS,
    All(optimise::CONNECT),
    Try("nvptx.link_all_but_votes", link_all_but_votes),
    optimise::INLINE,
    OnEntries("fixed_blocks", |module, _, entry| fixed_blocks::run(module, entry)),
    All(gpu::OPTIMISE),
    If(|module, _| !module.calls(WHOLE_WARP).is_empty(), LATE_VOTES),
    IfChanges("wide_copies", |module, _| gpu::wide_copies::expand_all(module), &[gpu::TIDY]),
    All(gpu::UNROLL_TRIPS),
    IfChanges("dp4a", |module, _| dp4a::run(module), &[LlvmOnFunctions("drop_products", &["adce"])]),
    optimise::LIST_CHECKS,
    If(gpu::has_panics, PANICS),
    OnEntries("aligned_barriers", |_, _, entry| aligned_barriers::substitute(entry.function)),
    gpu::MEETINGS,
    Try("cyclic_constants", |module, _| cyclic_constants::check(module)),
    optimise::MEASURE_SHARED,
    optimise::SETTLE,
    If(gpu::has_tables, &[LOAD_TABLE_ADDRESSES]),
    OnModule("saturating_casts", saturating_casts::run),
    OnFunctions("wide_products", |_, function| wide_products::run(function)),
    All(workarounds::STEPS),
];

const LOAD_TABLE_ADDRESSES: IrStep<Lowering> =
    Try("tables.load_addresses", |module, state| gpu::tables::load_addresses(module, &state.unit.tables, CONSTANT));

/// More votes can be answered once the optimiser has removed the checks that it can.
const LATE_VOTES: Steps<Lowering> = &[
    gpu::ANSWER_VOTES,
    Try("nvptx.link_votes", |module, state| state.link(module, |name| name == WHOLE_WARP).map(drop)),
    Llvm("inline_votes", "always-inline,globaldce,function(instcombine<no-verify-fixpoint>,simplifycfg)"),
];

const PANICS: Steps<Lowering> = &[
    All(gpu::GATHER_PANICS),
    OnModule("fresh_places", fresh_places::run),
    OnModule("record_panics.define", |module| record_panics::define(module, "device", "alwaysinline")),
    gpu::INLINE_PANICS,
];

fn add_kernels(module: &Module<'_>, Lowering { unit, plans, entries, .. }: &mut Lowering) {
    let passing = Passing { global: GLOBAL, bytes_space: 0, bytes_attribute: Some("byval") };
    for plan in plans {
        let entry = entry::add(module, unit, plan, &passing, &[]);
        let set =
            |key: &str, value: &str| entry.function.add_attribute(Position::Function, Attribute::Text(key, value));
        entry.function.set_convention(LLVMCallConv::LLVMPTXKernelCallConv as u32);
        if let Some([x, y, z]) = plan.shape.block {
            set("nvvm.reqntid", &format!("{x},{y},{z}"));
            if unit.min_blocks > 0 {
                set("nvvm.minctasm", &unit.min_blocks.to_string());
            }
        }
        if let Cooperation::Cluster([x, y, z]) = unit.cooperation {
            set("nvvm.cluster_dim", &format!("{x},{y},{z}"));
        }
        entries.push(entry);
    }
}

/// Raises the PTX version to what the operations need.
fn link_all_but_votes(module: &Module<'_>, state: &mut Lowering) -> Result<()> {
    let lowest_ptx = state.link(module, |name| name != WHOLE_WARP)?;
    state.emitted.version = state.emitted.version.max(lowest_ptx);
    state.machine = Machine::new(state.emitted.target, state.emitted.version)?.llvm;
    Ok(())
}
