//! Links the device operations that a kernel calls, and makes sure that nothing else is left undefined.

use super::Unit;
use crate::ir::{Linkage, Module, Place, Value};
use crate::symbols::{self, OP, SITE_ATTRIBUTE};
use crate::{Error, Frame, Result, ops};
use choir_abi::Target;

/// Links and marks for inlining the operations whose names `wanted` accepts. Returns the PTX version that they need.
pub(super) fn link(module: &Module<'_>, unit: &Unit, target: Target, wanted: impl Fn(&str) -> bool) -> Result<u32> {
    let used = module.declarations().into_iter().filter(|function| !function.users().is_empty());
    let names: Vec<String> = used.map(Value::name).filter(|name| name.starts_with(OP) && wanted(name)).collect();
    if names.is_empty() {
        return Ok(0);
    }
    let lowered = ops::lower(target, &names)?;
    if let Some((symbol, reason)) = lowered.unsupported.first() {
        let site = module.calls(symbol).into_iter().find_map(|call| unit.sites.get(site_of(call)? as usize - 1));
        let frame = site.map(|site| Frame {
            function: String::new(),
            file: site.file.clone(),
            line: site.line,
            column: site.column,
        });
        let help = "branch on `gpu::target`, or limit the kernel with `#[kernel(targets(..))]`";
        return Err(Error::kernel(reason, help, frame.into_iter().collect()));
    }
    module.link(&lowered.bitcode)?;
    for function in names.iter().filter_map(|name| module.function(name)) {
        function.set_linkage(Linkage::LLVMInternalLinkage);
        function.add_flags(Place::Function, &["alwaysinline"]);
    }
    module.declarations().into_iter().for_each(symbols::describe);
    Ok(lowered.ptx_versions.iter().map(|(_, version)| *version).max().unwrap_or(0))
}

/// One more than the index of the site of an operation's call.
pub(super) fn site_of(call: Value) -> Option<u32> {
    call.text_attribute(SITE_ATTRIBUTE)?.parse().ok()
}

pub(super) fn check_resolved(module: &Module<'_>, target: Target) -> Result<()> {
    // On the CPU, LLVM may call the C library, as it does from any Rust code.
    let is_ours = |name: &str| name.starts_with("__choir_") || !matches!(target, Target::Cpu(_));
    let used = module.declarations().into_iter().filter(|function| !function.users().is_empty());
    match used.map(Value::name).find(|name| !name.starts_with("llvm.") && is_ours(name)) {
        Some(name) => Err(Error::kernel(
            format!("nothing defines `{name}` on {target}"),
            "define it in the kernel's module",
            Vec::new(),
        )),
        None => Ok(()),
    }
}
