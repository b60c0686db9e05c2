//! Links the device operations that a kernel calls, and makes sure that nothing else is left undefined.
//!
//! Their definitions are in `choir-mlir/src/ops`.

mod catalogue;
mod inline_ptx;
mod requirement;
#[cfg(test)]
mod tests;

pub use catalogue::{Catalogue, Part};
pub use requirement::Requirement;

use crate::ir::{Linkage, Module, Position, Value};
use crate::symbols::{self, OP, SITE_ATTRIBUTE};
use crate::{Error, Frame, Result, Unit};
use choir_abi::{Site, Target};
use inline_ptx::Statement;
use std::collections::{BTreeSet, HashSet};

/// Links and marks for inlining the operations whose names `wanted` accepts. Returns the PTX version that they need.
pub(crate) fn link(module: &Module<'_>, unit: &Unit, target: Target, wanted: impl Fn(&str) -> bool) -> Result<u32> {
    let names = undefined(module, wanted);
    if names.is_empty() {
        return Ok(0);
    }
    let mut lowest_ptx = 0;
    for name in &names {
        let needed = check(name, target, |reason| refusal(reason, &module.calls(name), &unit.sites))?;
        lowest_ptx = lowest_ptx.max(needed);
    }
    define(module, target, unit.mode().is_some_and(|mode| mode.is_wide), &names)?;
    for function in names.iter().filter_map(|name| module.function(name)) {
        function.set_linkage(Linkage::LLVMInternalLinkage);
        function.add_flags(Position::Function, &["alwaysinline"]);
    }
    symbols::describe_all(module);
    Ok(lowest_ptx)
}

/// The operations that the module uses and has yet to link, of those whose names `wanted` accepts.
pub(crate) fn undefined(module: &Module<'_>, wanted: impl Fn(&str) -> bool) -> BTreeSet<String> {
    let used = module.declarations().into_iter().filter(|function| !function.users().is_empty());
    used.map(Value::name).filter(|name| name.starts_with(OP) && wanted(name)).collect()
}

/// Whether `other` has the operation `symbol`, with the very code that it has on `target`.
pub(crate) fn is_alike(symbol: &str, target: Target, other: Target) -> bool {
    let mut parts = Catalogue::shipped().parts_for(target).filter(|part| part.symbols.contains(symbol));
    check(symbol, other, Error::internal).is_ok() && parts.all(|part| part.targets.contains(&other))
}

/// The PTX version that an operation needs. `refuse` makes an error of the reason why it cannot be used.
fn check(symbol: &str, target: Target, refuse: impl Fn(String) -> Error) -> Result<u32> {
    let catalogue = Catalogue::shipped();
    let lacked = |reason| refuse(reason).lacked_by_target();
    if let Some(statement) = Statement::of(symbol) {
        statement.requirement.check("gpu::ptx!", target).map_err(lacked)
    } else if let Some((requirement, known_as)) = catalogue.requirements.get(symbol) {
        requirement.check(known_as, target).map_err(lacked)
    } else if catalogue.parts_for(target).any(|part| part.symbols.contains(symbol)) {
        Ok(0)
    } else {
        Err(refuse(format!("`{symbol}` is not a device operation: choir-rt and choir-build must be of one version")))
    }
}

fn refusal(reason: String, calls: &[Value], sites: &[Site]) -> Error {
    let site = calls.iter().find_map(|&call| sites.get(site_of(call)? as usize - 1));
    let frame = site.map(|site| Frame {
        function: String::new(),
        file: site.file.clone(),
        line: site.line,
        column: site.column,
    });
    let help = "branch on `gpu::target`, or limit the kernel with `#[kernel(targets(..))]`";
    Error::kernel(reason, help, frame.into_iter().collect())
}

/// Defines the declared operations `names`, all of which the target has.
fn define(module: &Module<'_>, target: Target, is_wide: bool, names: &BTreeSet<String>) -> Result<()> {
    let own: HashSet<Value> = module.symbols().into_iter().filter(|symbol| !symbol.is_declaration()).collect();
    let mut missing = names.clone();
    for part in is_wide.then(Part::shipped_wide).into_iter().chain(Catalogue::shipped().parts_for(target)) {
        if !part.symbols.is_disjoint(&missing) {
            link_chosen(module, part.bitcode()?, |name| missing.contains(name))?;
            missing.retain(|name| !part.symbols.contains(name));
        }
    }
    for name in names {
        if let Some((statement, declaration)) = Statement::of(name).zip(module.function(name)) {
            statement.define(module, declaration);
        }
    }
    let added = module.symbols().into_iter().filter(|symbol| !symbol.is_declaration() && !own.contains(symbol));
    added.filter(|symbol| !names.contains(&symbol.name())).for_each(|it| it.set_linkage(Linkage::LLVMInternalLinkage));
    Ok(())
}

/// Links the operations in `bitcode` that are chosen. They share their helpers and their shared memory with those that
/// were linked before.
pub fn link_chosen(module: &Module<'_>, bitcode: &[u8], is_chosen: impl Fn(&str) -> bool) -> Result<()> {
    module.link_as(bitcode, |symbol| {
        Some(match symbol.name() {
            name if !name.starts_with(OP) => Linkage::LLVMLinkOnceODRLinkage,
            name if is_chosen(&name) => Linkage::LLVMExternalLinkage,
            _ => Linkage::LLVMInternalLinkage,
        })
    })
}

/// One more than the index of the site of an operation's call.
pub(crate) fn site_of(call: Value) -> Option<u32> {
    call.text_attribute(SITE_ATTRIBUTE)?.parse().ok()
}

pub(crate) fn check_resolved(module: &Module<'_>, target: Target, is_linked_in: bool) -> Result<()> {
    // Within the program, LLVM may call the C library, as it does from any Rust code.
    let is_ours = |name: &str| name.starts_with("__choir_") || name.starts_with("llvm.") || !is_linked_in;
    let used = module.declarations().into_iter().filter(|function| !function.users().is_empty());
    match used.filter(|function| !function.is_intrinsic()).map(Value::name).find(|name| is_ours(name)) {
        Some(name) => Err(Error::kernel(
            format!("nothing defines `{name}` on {target}"),
            "define it in the kernel's module",
            Vec::new(),
        )),
        None => Ok(()),
    }
}
