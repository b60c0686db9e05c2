//! Loads a code object for the current device.

use crate::chip::{Chip, Family};
use crate::code_object::{CodeObject, Kernel};
use crate::machine::{Code, Program};
use crate::settings::HIP;
use crate::{assembly, decode};
use choir_driver_core::driver::{Driver, Function, Handle};
use choir_driver_core::failure::{Result, refusal, violation};
use choir_driver_core::memory::Kind;
use std::sync::Arc;

pub fn load(driver: &mut Driver, file: &[u8]) -> Result<Handle> {
    let owner = driver.current()?;
    let chip = &HIP.devices[owner.device];
    let object =
        CodeObject::read(file).ok_or_else(|| violation!(INVALID_IMAGE, "it is no linked code object with metadata"))?;
    let Some(family) = chip.family.filter(|_| chip.runs(&object.processor)) else {
        return Err(refusal!(NO_BINARY_FOR_GPU, "code for {} does not run on this {}", object.processor, chip.name));
    };
    let kind = if object.has_variables { Kind::Variable } else { Kind::Constants };
    let base = driver.memory.allocate(kind, owner, object.size())?;
    object.place(driver.memory.bytes(base, object.size())?, base);
    let variables = object.variables(base);
    let programs = programs(file, object.kernels, chip, family, base).inspect_err(|_| driver.memory.release(base))?;
    let function = |program: Program| Function {
        context: owner.context,
        name: program.kernel.metadata.name.clone(),
        max_dynamic_shared: chip.max_shared().saturating_sub(program.kernel.descriptor.shared.into()),
        program: Arc::new(program),
    };
    driver.add_module(programs.into_iter().map(function).collect(), vec![base], variables)
}

fn programs(file: &[u8], kernels: Vec<Kernel>, chip: &Chip, family: Family, base: u64) -> Result<Vec<Program>> {
    let code: Arc<Code> = decode::module(assembly::disassemble(file)?, family, base)?.into();
    let program = |kernel: Kernel| {
        let name = &kernel.metadata.name;
        let size = kernel.descriptor.wave_size();
        if size != chip.wave_size() {
            return Err(violation!(INVALID_IMAGE, "`{name}` has waves of {size}, which the device does not report"));
        }
        kernel.descriptor.check(family).map_err(|cause| violation!(INVALID_IMAGE, "kernel `{name}`: {cause}"))?;
        let entry = code.index_of(base.wrapping_add(kernel.descriptor.entry));
        let entry = entry.ok_or_else(|| violation!(INVALID_IMAGE, "`{name}` starts at no instruction"))?;
        Ok(Program { kernel, family, code: code.clone(), entry })
    };
    kernels.into_iter().map(program).collect()
}
