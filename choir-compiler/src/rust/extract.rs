//! Cuts one kernel out of its crate's module.

use super::flatten::{Flattening, cooperation, kept_calls};
use super::no_bounds_checks;
use crate::analysis::kept;
use crate::check::marks;
use crate::ir::{Attribute, Context, Module, Position, Value};
use crate::steps::{self, IrStep::*, Steps};
use crate::symbols::{self, BODY, FAIL, OP, PANIC, PRINT, SHARED, SITE_ATTRIBUTE, WAIT_LINE};
use crate::{Error, Result, Unit};
use choir_abi::Cooperation;
use std::collections::HashMap;

pub(crate) const STEPS: Steps<Flattening> = &[
    If(|_, state| state.unit.no_bounds_checks, UNCHECKED),
    Try("cooperation", |module, state| cooperation::read(module, &mut state.unit)),
    Try("extract.renumber_sites", renumber_sites),
    OnEntries("kept_calls", |module, state, body| kept_calls::lower(module, body, &state.unit.symbol)),
    WithState("extract.name_variables", name_variables),
    OnModule("symbols", symbols::describe_all),
];

const UNCHECKED: Steps<Flattening> = &[
    OnModule("no_bounds_checks", no_bounds_checks::run),
    Llvm("drop_dead_checks", "function(simplifycfg<no-speculate-blocks>,adce),globaldce"),
];

/// Completes `unit` with the function `name` of the bitcode `all`, and what that refers to. `state` has all the sites
/// that the bitcode names.
pub(super) fn fill(unit: Unit, all: &[u8], name: &str, state: &mut Flattening) -> Result<Unit> {
    let context = Context::create();
    let module = Module::new(&context);
    module.add_function(name, module.void().function(&[module.pointer(0), module.int(32), module.int(64)]));
    // The inliner names blocks after mangled symbols, which change when an `impl` is added above them.
    module.link_needed_unnamed(all)?;
    let body = module.function(name).ok_or_else(|| Error::internal("a kernel's entry is missing"))?;
    body.set_name(BODY);
    module.internalise(|name| name == BODY);
    state.kernels = vec![body];
    state.unit = unit;
    steps::run(STEPS, &module, state)?;
    let shares = module.variables().iter().any(|it| it.ty().address_space() == Some(SHARED));
    let cooperates = state.unit.cooperation != Cooperation::None;
    let tables = state.tables.iter().map(|(table, _)| table).filter(|it| module.variable(&it.symbol).is_some());
    Ok(Unit {
        tables: tables.cloned().collect(),
        observes_grid: shares || cooperates || module.declarations().into_iter().any(|it| observes_grid(&it.name())),
        prints: module.function(PRINT).is_some(),
        bitcode: module.to_bitcode(),
        ..std::mem::take(&mut state.unit)
    })
}

/// Numbers the sites that the kernel reaches from one, and gives those to its unit.
fn renumber_sites(_: &Module<'_>, Flattening { kernels, sites, unit, .. }: &mut Flattening) -> Result<()> {
    let mut numbers = HashMap::new();
    let mut renumber = |old: Option<i64>| -> Result<i64> {
        let site = old.and_then(|old| sites.get(old as usize - 1)).ok_or_else(|| Error::internal("a site was lost"))?;
        Ok(*numbers.entry(site).or_insert_with(|| {
            unit.sites.push(site.clone());
            unit.sites.len() as i64
        }))
    };
    for call in kept::all_parts(kernels).into_iter().flat_map(Value::instructions).filter(|it| it.is_call()) {
        if [PANIC, FAIL, WAIT_LINE].contains(&&*call.callee_name()) || marks::is_mark(call) {
            let old = call.operand(0);
            call.set_operand(0, old.ty().constant(renumber(old.as_int())?));
        } else if let Some(old) = call.text_attribute(SITE_ATTRIBUTE) {
            let number = renumber(old.parse().ok())?;
            call.add_attribute(Position::Function, Attribute::Text(SITE_ATTRIBUTE, &number.to_string()));
        }
    }
    Ok(())
}

/// Plain names suit every assembler, and do not change when other kernels do.
fn name_variables(module: &Module<'_>, state: &mut Flattening) {
    for (index, variable) in module.variables().into_iter().filter(|it| !it.is_declaration()).enumerate() {
        let kind = if variable.ty().address_space() == Some(SHARED) { "shared" } else { "constant" };
        variable.set_name(&format!("{}_{kind}_{index}", state.unit.symbol));
    }
}

fn observes_grid(name: &str) -> bool {
    let blind = ["pure_math_", "pure_target_", "atomic_", "spin", "clock", "sleep", "prefetch"];
    name.strip_prefix(OP).is_some_and(|op| !blind.iter().any(|kind| op.starts_with(kind)))
}
