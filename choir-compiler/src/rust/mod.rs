//! The front end for Rust: from what rustc made of a crate to a [`Unit`] for each of its kernels.

mod about;
mod archive;
mod extract;
mod flatten;
mod no_bounds_checks;
mod outputs;

pub use about::About;
pub(crate) use flatten::Flattening;

use crate::ir::{Context, Module, Subject};
use crate::steps::{self, IrStep::*, Steps};
use crate::{Error, Result, Unit};
use archive::Archive;
use flatten::inlining;
use outputs::{Findings, guard, markers};
use serde::{Deserialize, Serialize};
use std::path::Path;

const ENTRY: &str = "choir.entry:";

/// What comes before flattening, in the copy that is compiled and in the one that is audited.
const PLAIN: Steps<Flattening> = &[OnModule("markers.switch_off", |module| markers::switch(module, false))];
const AUDITED: Steps<Flattening> = &[
    OnModule("markers.switch_on", |module| markers::switch(module, true)),
    // The audit does not look into calls.
    OnFunctions("inlining.forget_requests", |_, function| inlining::forget_request(function)),
];
const GUARD: Steps<Flattening> =
    &[OnEntries("guard", |module, state, kernel| guard::add(module, kernel, &mut state.sites))];
const UNMARK: Steps<Flattening> = &[OnEntries("markers.erase", |_, _, kernel| markers::erase(kernel))];
#[cfg(test)]
pub(crate) const PIPELINES: [Steps<Flattening>; 8] =
    [PLAIN, AUDITED, flatten::ROUND, flatten::PROMOTE, GUARD, UNMARK, flatten::FINISH, extract::STEPS];

/// How to read a crate.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Options<'a> {
    /// The crate whose kernels are wanted; its dependencies compile their own.
    pub crate_name: &'a str,
    /// Files under this folder are named relative to it in panics, as rustc names them.
    #[serde(borrow)]
    pub root: &'a Path,
    /// Whether the code keeps its source lines, for profilers.
    pub line_tables: bool,
}

/// Each kernel instance in the device pass's static library: its unit, or why it cannot be compiled.
pub fn read(library: &[u8], options: &Options<'_>) -> Result<Vec<(About, Result<Unit>)>> {
    let _subject = Subject::new(format!("the kernels of `{}`", options.crate_name));
    let archive = Archive::parse(library)?;
    let prefix = format!("{}::", options.crate_name);
    let keys: Vec<&str> = archive.symbols_after(ENTRY).into_iter().filter(|key| key.starts_with(&prefix)).collect();
    if keys.is_empty() {
        return Ok(Vec::new());
    }

    let context = Context::create();
    let module = link(&context, &archive, &keys)?;
    let described = keys.iter().map(|key| about::read(&module, key)).collect::<Result<Vec<_>>>()?;
    let (abouts, blanks): (Vec<About>, Vec<Unit>) = described.into_iter().unzip();
    let state = flattened(&module, &archive, &keys, PLAIN)?;
    let mut units = into_units(module, state, blanks.iter().cloned().map(Some).collect(), options)?;

    let has_out = |unit: &Unit| unit.params.iter().any(|param| param.kind.is_out());
    let audited: Vec<usize> = (0..keys.len()).filter(|&index| units[index].as_ref().is_ok_and(has_out)).collect();
    if !audited.is_empty() {
        let keys: Vec<&str> = audited.iter().map(|&index| keys[index]).collect();
        let blanks = audited.iter().map(|&index| blanks[index].clone()).collect();
        for (&index, verdict) in audited.iter().zip(audit(&archive, &keys, blanks, options)?) {
            units[index] = verdict.and_then(|(findings, guarded)| {
                let mut unit = guarded.map_or_else(|| units[index].clone(), Ok)?;
                unit.params.iter_mut().zip(findings.overwrites).for_each(|(param, it)| param.overwrites = it);
                Ok(unit)
            });
        }
    }
    Ok(abouts.into_iter().zip(units).collect())
}

/// What [`outputs`] finds in a kernel, with the unit that must take the plain one's place, if any.
type Verdict = Result<(Findings, Option<Unit>)>;

fn audit(archive: &Archive<'_>, keys: &[&str], blanks: Vec<Unit>, options: &Options<'_>) -> Result<Vec<Verdict>> {
    let context = Context::create();
    let module = link(&context, archive, keys)?;
    let mut state = flattened(&module, archive, keys, AUDITED)?;
    let kernels = std::mem::take(&mut state.kernels);
    let mut verdicts = Vec::new();
    let mut guarded = Vec::new();
    for (&kernel, blank) in kernels.iter().zip(blanks) {
        let verdict = outputs::audit(&module, kernel, &blank.params);
        let needs_guard = verdict.as_ref().is_ok_and(|findings| findings.needs_guard);
        state.kernels.extend(needs_guard.then_some(kernel));
        guarded.push(needs_guard.then_some(blank));
        verdicts.push(verdict);
    }
    steps::run(GUARD, &module, &mut state)?;
    state.kernels = kernels;
    steps::run(UNMARK, &module, &mut state)?;
    let mut guarded = into_units(module, state, guarded, options)?.into_iter();
    let mut complete = |findings: Findings| {
        let unit = if findings.needs_guard { guarded.next().transpose()? } else { None };
        Ok((findings, unit))
    };
    Ok(verdicts.into_iter().map(|verdict| verdict.and_then(&mut complete)).collect())
}

/// The crate that has the kernels `keys`, with its dependencies.
fn link<'c>(context: &'c Context, archive: &Archive<'_>, keys: &[&str]) -> Result<Module<'c>> {
    let module = Module::new(context);
    archive.link_crate(&module, &format!("{ENTRY}{}", keys[0]))?;
    // A crate's own definitions stay visible until its dependencies are in: generic code there may call back.
    archive.link_dependencies(&module)?;
    Ok(module)
}

/// Runs the steps `first`, and then inlines into the kernels `keys` all that will be.
fn flattened(
    module: &Module<'_>,
    archive: &Archive<'_>,
    keys: &[&str],
    first: Steps<Flattening>,
) -> Result<Flattening> {
    let kernels = keys.iter().map(|key| module.function(&format!("{ENTRY}{key}"))).collect::<Option<_>>();
    let kernels = kernels.ok_or_else(|| Error::internal("a kernel's entry is missing"))?;
    let mut state = Flattening { kernels, ..Flattening::default() };
    steps::run(first, module, &mut state)?;
    flatten::run(module, archive, &mut state)?;
    Ok(state)
}

/// Completes the units that are given. `blanks` has a place for each kernel.
fn into_units(
    module: Module<'_>,
    mut state: Flattening,
    blanks: Vec<Option<Unit>>,
    options: &Options<'_>,
) -> Result<Vec<Result<Unit>>> {
    if blanks.iter().all(Option::is_none) {
        return Ok(Vec::new());
    }
    let names: Vec<String> = state.kernels.iter().map(|kernel| kernel.name()).collect();
    steps::run(flatten::FINISH, &module, &mut state)?;
    if !options.line_tables {
        module.inner.strip_debug_info();
    }
    module.run("globaldce", None)?;
    module.verify()?;
    let all = module.to_bitcode();

    for site in &mut state.sites {
        if let Ok(relative) = Path::new(&site.file).strip_prefix(options.root) {
            site.file = relative.to_string_lossy().into_owned();
        }
    }
    let mut units = Vec::new();
    for ((blank, verdict), name) in blanks.into_iter().zip(std::mem::take(&mut state.verdicts)).zip(names) {
        units.extend(blank.map(|unit| verdict.and_then(|()| extract::fill(unit, &all, &name, &mut state))));
    }
    Ok(units)
}
