//! Which targets serve a device: for a kernel's code, and for the choice of a GPU.

use super::engine::Engine;
use choir_abi::{Code, CodeTarget, Kernel, Target};

/// The targets that some crate's kernels were built for, with commas between.
///
/// The kernels themselves are not registered, so that the linker can still drop those that the program never uses.
pub struct BuiltFor(pub Option<&'static str>);

#[cfg(not(choir_device))]
inventory::collect!(BuiltFor);

/// Registers the calling crate's targets, which its build script names.
#[cfg(not(choir_device))]
#[doc(hidden)]
#[macro_export]
macro_rules! __register_targets {
    () => {
        $crate::__private::inventory::submit!($crate::__private::BuiltFor(::core::option_env!("CHOIR_BUILT_FOR")));
    };
}

#[cfg(choir_device)]
#[doc(hidden)]
#[macro_export]
macro_rules! __register_targets {
    () => {};
}

/// A program with no kernels of its own may load any, as the `choir` command does.
fn program_targets() -> Vec<CodeTarget> {
    #[cfg(not(choir_device))]
    let crates = inventory::iter::<BuiltFor>.into_iter();
    #[cfg(choir_device)]
    let crates = std::iter::empty::<&BuiltFor>();
    let names: Vec<&str> = crates.filter_map(|built| built.0).flat_map(|names| names.split(',')).collect();
    if names.is_empty() {
        return Target::all().map(CodeTarget::Llvm).collect();
    }
    CodeTarget::all().filter(|target| names.contains(&&*target.to_string())).collect()
}

/// Code that there is, or that there may be.
#[derive(Clone, Copy)]
struct Candidate {
    target: CodeTarget,
    version: u32,
}

/// Why none of the program's targets serves the GPU, if none does.
pub(super) fn unserved(engine: &Engine) -> Option<String> {
    let oldest = |target: CodeTarget| Candidate { target, version: target.lowest_version() };
    best(&Vec::from_iter(program_targets().into_iter().map(oldest)), engine).err()
}

/// The most specific code that runs on the device, and that its driver reads.
pub(super) fn code<'a>(kernel: &'a Kernel<'static>, engine: &Engine) -> Result<&'a Code<'static>, String> {
    for target in CodeTarget::all() {
        let (one, many, devices) = match target {
            CodeTarget::Llvm(_) => continue,
            CodeTarget::Aie => ("an `aie.device` design", "`aie.device` designs", "npu:N or aie-sim"),
            CodeTarget::Ascend => ("a kernel from a `.pto` file", "kernels from `.pto` files", "`ascend-sim`"),
        };
        match (kernel.code_for(target), engine.driver.runs(target)) {
            (Some(code), true) => return Ok(code),
            (Some(_), false) => return Err(format!("{one} runs only on {devices}")),
            (None, true) => return Err(format!("only {many} run there; use cpu, cuda:N or hip:N")),
            (None, false) => {}
        }
    }
    let runs = |target: Target| engine.driver.runs(CodeTarget::Llvm(target));
    if !Target::all().any(|target| kernel.cooperation.is_possible_on(target) && runs(target)) && Target::all().any(runs)
    {
        let device = &engine.properties.architecture;
        return Err(format!("its clusters need sm_90 or later, or the CPU, and the device is {device}"));
    }
    let built = kernel.code.iter().map(|code| Candidate { target: code.target, version: code.version });
    Ok(&kernel.code[best(&Vec::from_iter(built), engine)?])
}

/// The index of the best of `built`, or else why none serves.
fn best(built: &[Candidate], Engine { driver, properties, .. }: &Engine) -> Result<usize, String> {
    let running = || (0..built.len()).filter(|&index| driver.runs(built[index].target));
    let refusal = |index: usize| driver.refuses_version(built[index].target, built[index].version);
    if let Some(index) = running().filter(|&index| refusal(index).is_none()).max_by_key(|&index| built[index].target) {
        return Ok(index);
    }
    if let Some(reason) = running().min_by_key(|&index| built[index].version).and_then(refusal) {
        return Err(reason);
    }
    let names: Vec<_> = built.iter().map(|code| code.target.to_string()).collect();
    let is_portable = |target: &Target| !matches!(target, Target::Nvptx(sm) if sm.specific);
    let mend = match Target::all().filter(is_portable).filter(|&target| driver.runs(CodeTarget::Llvm(target))).max() {
        Some(Target::Cpu(_)) => "add cpu to CHOIR_TARGETS or to `Build::targets`".into(),
        Some(gpu @ (Target::Nvptx(_) | Target::Amdgpu(_))) => {
            format!("add {gpu} to CHOIR_TARGETS or to `Build::targets`, and prebuild again if the kernel is prebuilt")
        }
        None => "choir has no target for it".into(),
    };
    Err(format!("it was built for [{}], and the device is {}; {mend}", names.join(", "), properties.architecture))
}
