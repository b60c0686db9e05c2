//! From a kernel's target-independent IR to one target's code.
//!
//! A back end is a folder that implements [`TargetBackend`], and a line in [`backend_of`].

mod amdgpu;
mod cpu;
mod family;
mod gpu;
mod machine;
mod nvptx;
mod together;

pub use family::{Prepared, families, finish, prepare};
pub use machine::Machine;
pub use together::Optimised;

use crate::ir::{Module, Value};
use crate::optimise::Lowering;
use crate::optimise::entry::EntryPlan;
use crate::steps::Steps;
use crate::{Emitted, Result, System, Unit};
use choir_abi::Target;
use inkwell::targets::InitializationConfig;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

pub(crate) fn backend_of(target: Target) -> Box<dyn TargetBackend> {
    match target {
        Target::Cpu(isa) => Box::new(cpu::CpuBackend(isa)),
        Target::Nvptx(sm) => Box::new(nvptx::NvptxBackend(sm)),
        Target::Amdgpu(gfx) => Box::new(amdgpu::AmdgpuBackend(gfx)),
    }
}

/// All that differs between targets.
pub(crate) trait TargetBackend {
    /// Registers LLVM's code generator. No thread compiles before this has returned for every target.
    fn initialise(&self, config: &InitializationConfig);
    /// `lowest_ptx` is as for [`Machine::new`].
    fn generator(&self, lowest_ptx: u32, system: System) -> Generator;
    /// Tells a module what its triple and its data layout do not.
    fn adopt(&self, _module: &Module<'_>) {}
    /// The model of the targets for which [`Self::steps`] may run once. What LLVM makes for it is valid for them all.
    fn family(&self) -> Target;
    /// The name of the general entry. That of anything else which is named for the target starts with it.
    fn symbol(&self, unit: &Unit) -> String {
        unit.symbol.clone()
    }
    /// The general entry, and then the fast one if the kernel gains by it.
    fn plan(&self, unit: &Unit, body: Value) -> Vec<EntryPlan>;
    /// What a unit's IR goes through first. Neither these steps nor the plan may tell the targets of a family apart.
    fn steps(&self) -> Steps<Lowering>;
    /// What then lies before the code generator, and runs for each target. It links no device operation.
    fn own_steps(&self) -> Steps<Lowering> {
        &[]
    }
    fn format(&self) -> CodeFormat;
    /// Makes what a loader takes of what the code generator wrote.
    fn package(&self, output: &[u8], _tools: &Tools) -> Result<Vec<u8>> {
        Ok(output.to_vec())
    }
}

/// One of LLVM's code generators, in LLVM's words.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Generator {
    triple: String,
    chip: String,
    features: String,
    abi: &'static str,
    /// See [`Machine::version`].
    version: u32,
}

/// The form that a target's code takes.
#[derive(Clone, Copy, Debug)]
pub struct CodeFormat {
    /// That of a file which holds it.
    pub extension: &'static str,
    /// Whether it is assembly. That ends in a NUL, but not in a file.
    pub is_text: bool,
    /// Whether it is linked into the program. Its symbols must then be unique there, and it may call the C library.
    pub is_linked_in: bool,
}

impl CodeFormat {
    pub fn of(target: Target) -> Self {
        backend_of(target).format()
    }

    /// The code as a file holds it.
    pub fn in_file(self, code: &[u8]) -> &[u8] {
        code.strip_suffix(&[0]).filter(|_| self.is_text).unwrap_or(code)
    }
}

/// The programs that a compilation runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tools {
    /// `rust-lld`, or another `lld` that takes `-flavor gnu`. It links HSACOs.
    pub lld: PathBuf,
}

/// Compiles `unit` for `target` alone.
pub fn emit(unit: &Unit, target: Target, tools: &Tools) -> Result<Emitted> {
    finish(unit, &prepare(unit, &[target])?, target, tools)
}
