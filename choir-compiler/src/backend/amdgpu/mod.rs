//! The back end for AMD's GPUs.

mod address_spaces;
mod critical_sections;
mod device_atomics;
mod dot4;
mod fixed_shuffles;
mod whole_waves;
mod workarounds;

use super::{CodeFormat, Generator, TargetBackend, Tools, gpu};
use crate::ir::{Attribute, Module, Position, Value};
use crate::optimise::entry::{self, EntryPlan, Passing};
use crate::optimise::{self, Lowering, record_panics};
use crate::steps::{IrStep, IrStep::*, Steps};
use crate::{Error, Result, Unit};
use address_spaces::{CONSTANT, GLOBAL};
use choir_abi::{Gfx, Target};
use inkwell::llvm_sys::{LLVMCallConv, LLVMVisibility};
use inkwell::module::FlagBehavior;
use inkwell::targets::{self, InitializationConfig};
use std::io::{self, Write};
use std::process::{Command, Stdio};

pub(super) struct AmdgpuBackend(pub Gfx);

impl TargetBackend for AmdgpuBackend {
    fn initialise(&self, config: &InitializationConfig) {
        targets::Target::initialize_amd_gpu(config);
    }

    fn generator(&self, _: u32, _: crate::System) -> Generator {
        let name = Target::Amdgpu(self.0);
        // Version 5 reaches older releases of ROCm, but knows no families.
        let (chip, version) = if self.0.is_family() {
            (format!("{name}-generic"), Gfx::GENERIC_CODE_OBJECT)
        } else {
            (name.to_string(), 5)
        };
        Generator { triple: "amdgcn-amd-amdhsa".into(), chip, features: String::new(), abi: "", version }
    }

    fn adopt(&self, module: &Module<'_>) {
        let flag = "amdhsa_code_object_version";
        if module.inner.get_flag(flag).is_none() {
            let version = u64::from(self.generator(0, crate::System::default()).version) * 100;
            let value = module.inner.get_context().i32_type().const_int(version, false);
            module.inner.add_basic_value_flag(flag, FlagBehavior::Error, value);
        }
    }

    fn family(&self) -> Target {
        Target::Amdgpu(match self.0 {
            Gfx::Gfx90a | Gfx::Gfx942 | Gfx::Gfx950 => Gfx::Gfx90a,
            Gfx::Gfx10_3 | Gfx::Gfx11 | Gfx::Gfx12 => Gfx::Gfx10_3,
        })
    }

    fn plan(&self, unit: &Unit, body: Value) -> Vec<EntryPlan> {
        gpu::plan(unit, body)
    }

    fn steps(&self) -> Steps<Lowering> {
        STEPS
    }

    fn own_steps(&self) -> Steps<Lowering> {
        OWN_STEPS
    }

    fn format(&self) -> CodeFormat {
        CodeFormat { extension: "hsaco", is_text: false, is_linked_in: false }
    }

    fn package(&self, output: &[u8], tools: &Tools) -> Result<Vec<u8>> {
        let target = Target::Amdgpu(self.0);
        link_code_object(output, tools).map_err(|error| {
            Error::Toolchain(format!("cannot link for {target} with `{}`: {error}", tools.lld.display()))
        })
    }
}

const STEPS: Steps<Lowering> = &[
    All(optimise::PREPARE),
    gpu::DROP_LINES,
    WithState("amdgpu.add_kernels", add_kernels),
    WithState("tables.place", |module, state| gpu::tables::place(module, &state.unit.tables, CONSTANT)),
    All(optimise::ISOLATE),
    ASSIGN_SPACES,
    All(optimise::SPECIALISE),
    gpu::EXPOSE_ALIGNMENTS,
    All(optimise::EXPOSE_COUNTERS),
    // Once a lock's loop has two copies, neither has the section to itself.
    TryOnEntries("critical_sections", |module, entry| critical_sections::enclose(module, entry.function)),
    optimise::UNROLL_EARLY,
    gpu::UNROLL_IRREGULAR,
    All(optimise::PROVE_AT_LAUNCH),
    gpu::UNROLL_TINY,
    All(optimise::HOIST_CHECKS),
    gpu::ANSWER_VOTES,
    gpu::COUNT_WARPS,
    All(optimise::CONNECT),
    optimise::LINK_OPERATIONS,
    ASSIGN_SPACES,
    OnEntries("amdgpu.protect", |_, _, entry| entry.function.set_visibility(LLVMVisibility::LLVMProtectedVisibility)),
    All(gpu::OPTIMISE),
    IfChanges("whole_waves", whole_waves::answer, &[Llvm("drop_short_paths", whole_waves::TIDY)]),
    IfChanges("wide_copies", |module, _| gpu::wide_copies::expand_fills(module), &[gpu::TIDY]),
    All(gpu::UNROLL_TRIPS),
    IfChanges("fixed_shuffles", fixed_shuffles::run, &[LlvmOnFunctions("drop_addresses", &["adce"])]),
    optimise::LIST_CHECKS,
    If(gpu::has_panics, PANICS),
    gpu::MEETINGS,
    optimise::MEASURE_SHARED,
    optimise::SETTLE,
    If(gpu::has_tables, &[LOAD_TABLE_ADDRESSES]),
    // While there was an unknown call, a kernel had to ask for every hidden argument, and for accumulator registers.
    Llvm("drop_hidden_arguments", "amdgpu-attributor"),
];

const OWN_STEPS: Steps<Lowering> = &[
    WithState("device_atomics", device_atomics::promise),
    IfChanges("dot4", dot4::run, &[LlvmOnFunctions("drop_products", &["adce"])]),
    All(workarounds::STEPS),
];

const ASSIGN_SPACES: IrStep<Lowering> = OnModule("address_spaces", address_spaces::assign);

const LOAD_TABLE_ADDRESSES: IrStep<Lowering> =
    Try("tables.load_addresses", |module, state| gpu::tables::load_addresses(module, &state.unit.tables, GLOBAL));

const PANICS: Steps<Lowering> = &[
    All(gpu::GATHER_PANICS),
    OnModule("record_panics.define", |module| record_panics::define(module, "agent", "alwaysinline")),
    gpu::INLINE_PANICS,
];

fn add_kernels(module: &Module<'_>, Lowering { unit, plans, entries, .. }: &mut Lowering) {
    let passing = Passing { global: GLOBAL, bytes_space: CONSTANT, bytes_attribute: Some("byref") };
    for plan in plans {
        let entry = entry::add(module, unit, plan, &passing, &[]);
        let set =
            |key: &str, value: &str| entry.function.add_attribute(Position::Function, Attribute::Text(key, value));
        let most = plan.shape.most_threads();
        let least = if plan.shape.block.is_some() { most } else { 1 };
        entry.function.set_convention(LLVMCallConv::LLVMAMDGPUKERNELCallConv as u32);
        set("amdgpu-flat-work-group-size", &format!("{least},{most}"));
        // From LLVM 23 it takes no value.
        set("uniform-work-group-size", if crate::ir::llvm_version() < 23 { "true" } else { "" });
        entries.push(entry);
    }
}

fn link_code_object(object: &[u8], tools: &Tools) -> io::Result<Vec<u8>> {
    let mut lld = Command::new(&tools.lld);
    lld.args(["-flavor", "gnu", "-shared", "--no-undefined", "--threads=1", "/dev/stdin", "-o", "-"]);
    let help = |error| io::Error::other(format!("{error}\nhelp: install lld, or set CHOIR_LLD to one"));
    let mut lld = lld.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(help)?;
    // It reads all its input before it writes. If it ends early, its status says why.
    let _ = lld.stdin.take().map(|mut input| input.write_all(object));
    let output = lld.wait_with_output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
    }
    Ok(output.stdout)
}
