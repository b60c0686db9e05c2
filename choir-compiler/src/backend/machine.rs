//! LLVM's code generators.

use super::{Generator, Tools, backend_of};
use crate::ir::{Module, Trace, Value};
use crate::symbols::OWN_ASSEMBLY;
use crate::{Error, Result, System};
use choir_abi::Target;
use inkwell::OptimizationLevel;
use inkwell::targets::{
    self, FileType, InitializationConfig, RelocMode, TargetMachine, TargetMachineOptions, TargetTriple,
};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Once;

pub struct Machine {
    pub target: Target,
    /// The PTX version times ten, or the code object version.
    pub version: u32,
    pub llvm: Rc<TargetMachine>,
}

thread_local! {
    /// LLVM fills a machine's tables on first use, which for AMD takes as long as compiling a small kernel.
    static MADE: RefCell<HashMap<Generator, Rc<TargetMachine>>> = RefCell::default();
}

fn create(Generator { triple, chip, features, abi, .. }: &Generator) -> Option<TargetMachine> {
    let triple = TargetTriple::create(triple);
    let options = TargetMachineOptions::new().set_cpu(chip).set_features(features).set_abi(abi);
    let options = options.set_level(OptimizationLevel::Aggressive).set_reloc_mode(RelocMode::PIC);
    targets::Target::from_triple(&triple).ok()?.create_target_machine_from_options(&triple, options)
}

fn initialise() {
    let config = InitializationConfig { asm_parser: true, disassembler: false, ..InitializationConfig::default() };
    Target::all().for_each(|target| backend_of(target).initialise(&config));
}

impl Machine {
    /// `lowest_ptx` is the version that the code needs, times ten, if that may be later than the target's own.
    pub fn new(target: Target, lowest_ptx: u32) -> Result<Self> {
        Self::on(System::default(), target, lowest_ptx)
    }

    /// As [`Self::new`], for a program on `system`.
    pub fn on(system: System, target: Target, lowest_ptx: u32) -> Result<Self> {
        static INITIALISED: Once = Once::new();
        INITIALISED.call_once(initialise);
        let generator = backend_of(target).generator(lowest_ptx, system);
        let missing =
            || Error::Toolchain(format!("this LLVM cannot generate code for {target}; install Rust with rustup"));
        let llvm = match MADE.with_borrow(|made| made.get(&generator).cloned()) {
            Some(llvm) => llvm,
            None => Rc::new(create(&generator).ok_or_else(missing)?),
        };
        MADE.with_borrow_mut(|made| made.insert(generator.clone(), llvm.clone()));
        Ok(Self { target, version: generator.version, llvm })
    }

    /// Makes `module` one for this machine.
    pub fn adopt(&self, module: &Module<'_>) {
        module.inner.set_triple(&self.llvm.get_triple());
        module.inner.set_data_layout(&self.llvm.get_target_data().get_data_layout());
        backend_of(self.target).adopt(module);
    }

    pub fn run(&self, module: &Module<'_>, passes: &str) -> Result<()> {
        module.step(passes, || module.run(passes, Some(&self.llvm)))?
    }

    /// The code, in the target's [`super::CodeFormat`].
    pub fn assemble(&self, module: &Module<'_>, tools: &Tools) -> Result<Vec<u8>> {
        let _trace = Trace::start(module, "code generation");
        let backend = backend_of(self.target);
        let kind = if backend.format().is_text { FileType::Assembly } else { FileType::Object };
        let buffer = self.llvm.write_to_memory_buffer(&module.inner, kind).map_err(Error::internal)?;
        module.check().map_err(|error| blame_assembly(module, error))?;
        backend.package(buffer.as_slice(), tools)
    }
}

/// Of all that a kernel can hold, only inline assembly reaches the code generator unchecked.
fn blame_assembly(module: &Module<'_>, error: Error) -> Error {
    let is_users = |it: Value| it.is_call() && it.called().is_inline_asm() && it.metadata(OWN_ASSEMBLY).is_none();
    match error {
        Error::Internal(cause) | Error::Toolchain(cause) if module.instructions().any(is_users) => {
            let cause = cause.lines().next().unwrap_or_default();
            let message = format!("the kernel's inline assembly is not for this target: {cause}");
            Error::kernel(message, "build this kernel only for the targets that it is written for", Vec::new())
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Context;
    use choir_file_check::target;

    fn assemble(code: &str, name: &str) -> Error {
        let context = Context::create();
        let module = Module::parse_text(&context, &format!("define void @f(i32 %n) {{ {code} ret void }}")).unwrap();
        let machine = Machine::new(target(name), 0).unwrap();
        machine.adopt(&module);
        machine.assemble(&module, &Tools { lld: Default::default() }).unwrap_err()
    }

    #[test]
    fn only_a_kernel_with_assembly_is_blamed_for_it() {
        for code in [r#"call void asm sideeffect "membar.gl;", ""()"#, r#"call void asm sideeffect "", "h"(i32 %n)"#] {
            let error = assemble(code, "x86-64");
            assert!(error.to_string().starts_with("the kernel's inline assembly is not for this target"), "{error}");
        }
        let error = assemble("%array = alloca i8, i32 %n  store volatile i8 0, ptr %array", "sm_70");
        assert!(!matches!(error, Error::Kernel(_)), "{error}");
    }
}
