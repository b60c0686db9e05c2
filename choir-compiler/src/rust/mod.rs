//! The front end for Rust: from what rustc made of a crate to a [`Unit`] for each of its kernels.

mod about;
mod archive;
mod checked;
mod extract;
mod flatten;
mod no_bounds_checks;
mod outputs;
mod params;
mod roots;
mod tables;

pub use about::{About, InstanceName};
pub(crate) use flatten::Flattening;
pub use tables::TableObject;

use crate::check::overflow;
use crate::ir::{Context, Module, Subject};
use crate::steps::{self, IrStep::*, Steps};
use crate::{Error, Machine, Result, STACK_BYTES, System, Unit};
use archive::Archive;
use choir_abi::Target;
use choir_abi::check::Mode;
use choir_abi::instances::MacroCall;
use flatten::inlining;
use outputs::{Findings, guard, markers};
use roots::Roots;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{panic, thread};

/// What comes before flattening, in the copy that is compiled and in the one that is audited.
const PLAIN: Steps<Flattening> = &[
    OnModule("markers.switch_off", |module| markers::switch(module, false)),
    OnModule("overflow.wrap", overflow::wrap),
];
const AUDITED: Steps<Flattening> = &[
    OnModule("markers.switch_on", |module| markers::switch(module, true)),
    OnModule("overflow.wrap", overflow::wrap),
    // The audit does not look into calls.
    OnFunctions("inlining.forget_requests", |_, function| inlining::forget_request(function)),
];
const GUARD: Steps<Flattening> =
    &[OnEntries("guard", |module, state, kernel| guard::add(module, kernel, &mut state.sites))];
const UNMARK: Steps<Flattening> = &[OnEntries("markers.erase", |_, _, kernel| markers::erase(kernel))];
const TABLES: Steps<Flattening> =
    &[Try("tables", |module, state| tables::take_out(module).map(|it| state.tables = it))];
#[cfg(test)]
pub(crate) const PIPELINES: [Steps<Flattening>; 11] = [
    PLAIN,
    AUDITED,
    checked::PLAIN,
    checked::GUARDED,
    flatten::ROUND,
    flatten::PROMOTE,
    GUARD,
    UNMARK,
    flatten::FINISH,
    TABLES,
    extract::STEPS,
];

/// How to read a crate.
#[derive(Clone, Serialize, Deserialize)]
pub struct Options {
    /// The crate whose kernels are wanted; its dependencies compile their own.
    pub crate_name: String,
    /// Files under this folder are named relative to it in panics, as rustc names them.
    pub root: PathBuf,
    /// Whether the code keeps its source lines, for profilers.
    pub line_tables: bool,
    /// The program's system, and a CPU of its architecture. With no such target, large constants stay in the code.
    pub system: System,
    pub cpu: Option<Target>,
    /// Whether rustc kept more of the crate than its kernels reach.
    pub has_host_code: bool,
    /// The dependencies that compile the instances which they launch, each as `name-hash`.
    pub self_compiled: Vec<String>,
    /// The keys of listed instances that are not wanted.
    pub known: Vec<String>,
    /// Whether each unit gets a copy for the checker. rustc must then have kept its tests for overflow.
    pub check: Option<Mode>,
}

/// What a crate has for devices.
#[derive(Default, Serialize, Deserialize)]
pub struct CrateKernels {
    /// Each kernel instance: its unit, or why it cannot be compiled.
    pub units: Vec<(About, Result<Unit>)>,
    /// All that the units name, and perhaps some twice.
    pub tables: Vec<TableObject>,
    /// Those of its dependencies too.
    pub macro_calls: Vec<MacroCall>,
}

/// Reads the device pass's files: archives, or the bitcode of a crate.
pub fn read(files: &[&[u8]], options: &Options) -> Result<CrateKernels> {
    let subject = format!("the kernels of `{}`", options.crate_name);
    let _subject = Subject::new(subject.clone());
    let archive = Archive::parse(files)?;
    let roots = Roots::find(&archive, &options.crate_name, &options.self_compiled, &options.known);
    let macro_calls = roots::macro_calls(&archive);
    if roots.is_empty() {
        return Ok(CrateKernels { macro_calls, ..CrateKernels::default() });
    }

    // The audit has its own copy of the crate, and takes as long as all the rest.
    let (plain, audited) = thread::scope(|scope| {
        let auditor = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || {
            let _subject = Subject::new(subject.clone());
            audit(&archive, &roots, options)
        });
        let plain = read_plain(&archive, &roots, options);
        let auditor = auditor.map_err(|error| Error::Toolchain(format!("cannot start a thread: {error}")));
        (plain, auditor.and_then(|it| it.join().unwrap_or_else(|panic| panic::resume_unwind(panic))))
    });
    let mut kernels = CrateKernels { macro_calls, ..plain? };
    let Audit { mut verdicts, tables } = audited?;
    kernels.tables.extend(tables);
    let mut guarded_keys = Vec::new();
    for (about, unit) in &mut kernels.units {
        let (Ok(plain), Some(verdict)) = (&*unit, verdicts.remove(&about.key)) else { continue };
        *unit = verdict.map(|(findings, guarded)| {
            guarded_keys.extend(findings.needs_guard.then(|| about.key.clone()));
            let mut unit = guarded.unwrap_or_else(|| plain.clone());
            unit.params.iter_mut().zip(findings.overwrites).for_each(|(param, it)| param.overwrites = it);
            unit
        });
    }
    if let Some(mode) = options.check {
        for has_guard in [false, true] {
            let is_wanted = |key: &String| guarded_keys.contains(key) == has_guard;
            add_checked(
                &archive,
                &roots,
                options,
                &mut kernels,
                CheckedGroup { mode, has_guard, is_wanted: &is_wanted },
            )?;
        }
    }
    Ok(kernels)
}

/// Kernels whose checked copies are made together.
struct CheckedGroup<'a> {
    mode: Mode,
    has_guard: bool,
    /// By the kernel's key.
    is_wanted: &'a dyn Fn(&String) -> bool,
}

fn add_checked(
    archive: &Archive<'_>,
    roots: &Roots<'_>,
    options: &Options,
    CrateKernels { units, tables, .. }: &mut CrateKernels,
    CheckedGroup { mode, has_guard, is_wanted }: CheckedGroup<'_>,
) -> Result<()> {
    let is_chosen = |(about, unit): &(About, Result<Unit>)| unit.is_ok() && is_wanted(&about.key);
    if !units.iter().any(is_chosen) {
        return Ok(());
    }
    let context = Context::create();
    let module = Module::new(&context);
    let described = roots.link(&module, archive, options.has_host_code)?;
    let chosen = Vec::from_iter(units.iter_mut().zip(described).filter(|(unit, _)| is_chosen(unit)));
    let keys = Vec::from_iter(chosen.iter().map(|(_, (about, _))| &*about.key));
    let mut state = flattened(&module, archive, &keys, if has_guard { checked::GUARDED } else { checked::PLAIN })?;
    steps::run(if has_guard { &[All(GUARD), All(UNMARK)] } else { &[] }, &module, &mut state)?;
    let blanks = chosen.iter().map(|((_, plain), (_, blank))| Some(checked::blank(blank, plain.as_ref().ok()?, mode)));
    let (copies, further_tables) = into_units(module, state, blanks.collect(), options)?;
    tables.extend(further_tables);
    for (((_, unit), _), copy) in chosen.into_iter().zip(copies) {
        match (unit.as_mut(), copy) {
            (Ok(plain), Ok(copy)) => checked::attach(plain, copy),
            (_, copy) => *unit = copy,
        }
    }
    Ok(())
}

/// The kernels as they are without the audit.
fn read_plain(archive: &Archive<'_>, roots: &Roots<'_>, options: &Options) -> Result<CrateKernels> {
    let context = Context::create();
    let module = Module::new(&context);
    let (abouts, blanks): (Vec<About>, Vec<Unit>) =
        roots.link(&module, archive, options.has_host_code)?.into_iter().unzip();
    let state = flattened(&module, archive, &Vec::from_iter(abouts.iter().map(|it| &*it.key)), PLAIN)?;
    let (units, tables) = into_units(module, state, blanks.into_iter().map(Some).collect(), options)?;
    Ok(CrateKernels { units: abouts.into_iter().zip(units).collect(), tables, macro_calls: Vec::new() })
}

/// What [`outputs`] finds in a kernel, with the unit that must take the plain one's place, if any.
type Verdict = Result<(Findings, Option<Unit>)>;

#[derive(Default)]
struct Audit {
    /// By the kernel's key.
    verdicts: HashMap<String, Verdict>,
    tables: Vec<TableObject>,
}

/// Audits those of the kernels that have an `Out`.
fn audit(archive: &Archive<'_>, roots: &Roots<'_>, options: &Options) -> Result<Audit> {
    let context = Context::create();
    let module = Module::new(&context);
    let mut described = roots.link(&module, archive, options.has_host_code)?;
    described.retain(|(_, unit)| unit.params.iter().any(|param| param.kind.is_out()));
    if described.is_empty() {
        return Ok(Audit::default());
    }
    let (keys, blanks): (Vec<String>, Vec<Unit>) = described.into_iter().map(|(it, blank)| (it.key, blank)).unzip();
    let mut state = flattened(&module, archive, &Vec::from_iter(keys.iter().map(String::as_str)), AUDITED)?;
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
    let (guarded, tables) = into_units(module, state, guarded, options)?;
    let mut guarded = guarded.into_iter();
    let mut complete = |findings: Findings| {
        let unit = if findings.needs_guard { guarded.next().transpose()? } else { None };
        Ok((findings, unit))
    };
    let verdicts = verdicts.into_iter().map(|verdict| verdict.and_then(&mut complete));
    Ok(Audit { verdicts: keys.into_iter().zip(verdicts).collect(), tables })
}

/// Links the crate's dependencies, runs the steps `first`, and then inlines into the kernels `keys` all that will be.
fn flattened(
    module: &Module<'_>,
    archive: &Archive<'_>,
    keys: &[&str],
    first: Steps<Flattening>,
) -> Result<Flattening> {
    // A crate's own definitions stay visible until its dependencies are in: generic code there may call back.
    archive.link_dependencies(module)?;
    let kernels = keys.iter().map(|key| roots::entry(module, key)).collect::<Result<_>>()?;
    let mut state = Flattening { kernels, ..Flattening::default() };
    steps::run(first, module, &mut state)?;
    flatten::run(module, archive, &mut state)?;
    Ok(state)
}

/// Completes the units that are given, and gives their tables too. `blanks` has a place for each kernel.
fn into_units(
    module: Module<'_>,
    mut state: Flattening,
    blanks: Vec<Option<Unit>>,
    options: &Options,
) -> Result<(Vec<Result<Unit>>, Vec<TableObject>)> {
    if blanks.iter().all(Option::is_none) {
        return Ok(Default::default());
    }
    let names: Vec<String> = state.kernels.iter().map(|kernel| kernel.name()).collect();
    steps::run(flatten::FINISH, &module, &mut state)?;
    if !options.line_tables {
        module.inner.strip_debug_info();
    }
    module.run("globaldce", None)?;
    steps::run(if options.cpu.is_some() { TABLES } else { &[] }, &module, &mut state)?;
    module.verify()?;
    let all = module.to_bitcode();

    for site in &mut state.sites {
        if let Ok(relative) = Path::new(&site.file).strip_prefix(&options.root) {
            site.file = relative.to_string_lossy().into_owned();
        }
    }
    let mut units = Vec::new();
    for ((blank, verdict), name) in blanks.into_iter().zip(std::mem::take(&mut state.verdicts)).zip(names) {
        units.extend(blank.map(|unit| verdict.and_then(|()| extract::fill(unit, &all, &name, &mut state))));
    }
    let host = options.cpu.map(|cpu| Machine::on(options.system, cpu, 0)).transpose()?;
    let objects =
        state.tables.into_iter().filter_map(|(it, content)| Some(TableObject::new(&it, content, host.as_ref()?)));
    Ok((units, objects.collect::<Result<_>>()?))
}
