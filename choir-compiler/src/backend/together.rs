//! Several kernels in one PTX file, code object or CPU object.

use super::family::{prepare, specialise};
use super::machine::Machine;
use super::{CodeFormat, Tools};
use crate::ir::{Context, Module, Subject};
use crate::{Result, Unit};
use choir_abi::Target;

/// A kernel that is ready for the code generator. Each is optimised alone, so that can be done in parallel.
pub struct Optimised {
    bitcode: Vec<u8>,
    version: u32,
}

impl Optimised {
    pub fn new(unit: &Unit, target: Target) -> Result<Self> {
        let _subject = Subject::new(format!("the kernel `{}` for {target}", unit.name));
        let context = Context::create();
        let (module, emitted) = specialise(&context, unit, &prepare(unit, &[target])?, target)?;
        Ok(Self { bitcode: module.to_bitcode(), version: emitted.version })
    }

    /// The code for all of `kernels`, as a file holds it: PTX has no NUL at its end.
    pub fn link(kernels: &[Self], target: Target, tools: &Tools) -> Result<Vec<u8>> {
        let _subject = Subject::new(format!("{} kernels for {target}", kernels.len()));
        let machine = Machine::new(target, kernels.iter().map(|kernel| kernel.version).max().unwrap_or(0))?;
        let context = Context::create();
        Ok(CodeFormat::of(target).in_file(&machine.assemble(&merge(&context, kernels)?, tools)?).to_vec())
    }
}

/// Links by halves, since each link walks all of the module that it adds to.
fn merge<'c>(context: &'c Context, kernels: &[Optimised]) -> Result<Module<'c>> {
    let (left, right) = match kernels {
        [] => return Ok(Module::new(context)),
        [only] => return Module::parse(context, &only.bitcode),
        _ => kernels.split_at(kernels.len() / 2),
    };
    let module = merge(context, left)?;
    module.inner.link_in_module(merge(context, right)?.inner).map_err(crate::Error::internal)?;
    Ok(module)
}
