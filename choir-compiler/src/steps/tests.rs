//! Runs each of our passes alone on the `.ll` files under `tests`, and FileCheck on what comes out.
//!
//! A file's line `; TARGETS: NV AMD` chooses targets by their FileCheck prefixes. Lines of `; -----` part it into
//! modules, each with a line `; RUN: PASS OPTION..`; see [`Case::parse`]. A module's entries are the functions that it
//! defines with external linkage. `CHOIR_PASS_FILE=NAME` takes only the files whose paths hold that, and prints the output.

use super::{IrStep, StageState, Steps};
use crate::backend::{Machine, backend_of};
use crate::ir::{Builder, Context, Linkage, Module, Value};
use crate::optimise::Lowering;
use crate::optimise::entry::{EntryPlan, EntryPoint};
use crate::optimise::indices::LaunchShape;
use crate::rust::{self, Flattening};
use crate::symbols::BODY;
use crate::{Emitted, Error, ProvedChecks, Result, Unit};
use choir_abi::{Cooperation, Param, ParamKind, Piece, Site, Table, Target};
use choir_file_check::{TARGETS, file_check, target};
use inkwell::targets::FileType;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Each of our passes among `steps`, without the steps that depend on it.
fn passes<S: StageState>(steps: Steps<S>) -> Vec<(&'static str, IrStep<S>)> {
    use IrStep::*;
    let of_step = |step: &IrStep<S>| match *step {
        Try(name, pass) => vec![(name, Try(name, pass))],
        TryOnEntries(name, pass) => vec![(name, TryOnEntries(name, pass))],
        WithState(name, pass) => vec![(name, WithState(name, pass))],
        OnModule(name, pass) => vec![(name, OnModule(name, pass))],
        OnFunctions(name, pass) => vec![(name, OnFunctions(name, pass))],
        OnEntries(name, pass) => vec![(name, OnEntries(name, pass))],
        IfChanges(name, pass, then) => [(name, IfChanges(name, pass, &[]))].into_iter().chain(passes(then)).collect(),
        If(_, inner) | All(inner) => passes(inner),
        Llvm(..) | LlvmOnFunctions(..) => Vec::new(),
    };
    steps.iter().flat_map(of_step).collect()
}

fn lowering_passes(target: Target) -> Vec<(&'static str, IrStep<Lowering>)> {
    let backend = backend_of(target);
    [backend.steps(), backend.own_steps()].into_iter().flat_map(passes).collect()
}

fn rust_passes() -> Vec<(&'static str, IrStep<Flattening>)> {
    rust::PIPELINES.into_iter().flat_map(passes).collect()
}

/// One module of a file.
struct Case<'a> {
    source: &'a str,
    pass: &'a str,
    unit: Unit,
    /// Whether the checks are of the code generator's output.
    wants_assembly: bool,
    /// Whether its last entry is a fast one.
    has_fast: bool,
    /// The prefix of the targets that it is for, among the file's.
    only: &'a str,
}

impl<'a> Case<'a> {
    fn all_in(text: &'a str) -> Vec<Self> {
        text.split("\n; -----\n").map(Self::parse).collect()
    }

    fn parse(source: &'a str) -> Self {
        let mut words = directive(source, "RUN").expect("each module has a RUN line").split(' ');
        let unit = Unit { symbol: "kernel".into(), ..Unit::default() };
        let mut case =
            Self { source, pass: words.next().unwrap(), unit, wants_assembly: false, has_fast: false, only: "CHECK" };
        for word in words {
            let (option, value) = word.split_once('=').unwrap_or((word, ""));
            let unit = &mut case.unit;
            match option {
                "assembly" => case.wants_assembly = true,
                "block" => unit.block = Some([value.parse().unwrap(), 1, 1]),
                "checked" => unit.check = Some(Default::default()),
                "cluster" => unit.cooperation = Cooperation::Cluster([value.parse().unwrap(), 1, 1]),
                "cooperative" => unit.cooperation = Cooperation::Grid { meets_in_output_loop: false },
                "fast" => case.has_fast = true,
                "fast_math" => unit.fast_math = true,
                "min_blocks" => unit.min_blocks = value.parse().unwrap(),
                "only" => case.only = value,
                "params" => unit.params = value.split(',').map(param).collect(),
                "sites" => unit.sites = (1..=value.parse().unwrap()).map(site).collect(),
                "table" => unit.tables.push(Table { symbol: value.into(), size: 1 << 16, align: 4, pointers: 0 }),
                "traps" => unit.proved_checks = ProvedChecks::Trapped,
                _ => panic!("`{option}` is no option of a RUN line"),
            }
        }
        case
    }

    /// The IR or the assembly, after a comment for each thing that the pass has left in the state; or else its error.
    fn output(&self, is_rust: bool, target: Target) -> String {
        let context = Context::create();
        let module = Module::parse_text(&context, self.source).unwrap();
        Machine::new(target, 0).unwrap().adopt(&module);
        let result = if is_rust { self.flatten(&module) } else { self.lower(&module, target) };
        match result {
            Ok(output) => output,
            Err(Error::Kernel(refusal)) => format!("error: {refusal}\n"),
            Err(other) => panic!("{other}"),
        }
    }

    fn run<S: StageState>(&self, passes: Vec<(&str, IrStep<S>)>, module: &Module<'_>, state: &mut S) -> Result<()> {
        let found = passes.into_iter().find(|(name, _)| *name == self.pass);
        found.unwrap_or_else(|| panic!("no pass is named `{}` here", self.pass)).1.run(module, state)
    }

    fn flatten(&self, module: &Module<'_>) -> Result<String> {
        let mut unit = self.unit.clone();
        let sites = std::mem::take(&mut unit.sites);
        let mut state = Flattening { kernels: entries(module), sites, unit, ..Flattening::default() };
        self.run(rust_passes(), module, &mut state)?;
        state.verdicts.into_iter().collect::<Result<()>>()?;
        let list = |label: &str, sites: &[Site]| -> String {
            let line = |(number, it): (u32, &Site)| {
                format!("; {label} {number} at {}:{}:{}: {:?}\n", it.file, it.line, it.column, it.message)
            };
            (1..).zip(sites).map(line).collect()
        };
        let mut notes: String = state.tables.iter().map(|(table, _)| format!("; {table:?}\n")).collect();
        if state.unit.cooperation != Cooperation::None {
            notes += &format!("; {:?}, with {} parameters\n", state.unit.cooperation, state.unit.params.len());
        }
        Ok(notes + &list("site", &state.sites) + &list("unit's site", &state.unit.sites) + &module.inner.to_string())
    }

    fn lower(&self, module: &Module<'_>, target: Target) -> Result<String> {
        let backend = backend_of(target);
        let machine = Machine::new(target, 0)?;
        let plans = match module.function(BODY) {
            Some(body) => backend.plan(&self.unit, body),
            None => {
                let general = EntryPlan::general(&self.unit, self.unit.symbol.clone(), 0);
                let fast = self.has_fast.then(|| general.fast_on_any_grid());
                [general].into_iter().chain(fast).collect()
            }
        };
        let mut state = Lowering::new(&self.unit, plans, target, machine.version, machine.llvm);
        let shape = LaunchShape { block: self.unit.block, grid_axes: 3, is_default_grid: false };
        for function in entries(module).into_iter().filter(|function| function.name() != BODY) {
            let fault = function.params().into_iter().find(|param| param.name() == "fault");
            state.entries.push(EntryPoint { function, shape, fault: fault.unwrap_or(module.pointer(0).poison()) });
        }
        self.run(lowering_passes(target), module, &mut state)?;
        let Emitted { version, static_shared, scratch, checks, check, .. } = state.emitted;
        if !self.wants_assembly {
            let results = format!("; version {version}, static shared {static_shared}, scratch {scratch}\n");
            let checks: String = checks.iter().flatten().map(|check| format!("; {check:?}\n")).collect();
            let check = check.map(|check| format!("; {check:?}\n")).unwrap_or_default();
            return Ok(results + &checks + &check + &module.inner.to_string());
        }
        module.verify()?;
        let machine = Machine::new(target, version)?;
        machine.llvm.set_asm_verbosity(true);
        let assembly = machine.llvm.write_to_memory_buffer(&module.inner, FileType::Assembly).unwrap();
        module.check()?;
        Ok(String::from_utf8_lossy(assembly.as_slice()).into())
    }
}

fn directive<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix("; ")?.strip_prefix(name)?.strip_prefix(": "))
}

fn entries(module: &Module<'_>) -> Vec<Value> {
    module.definitions().into_iter().filter(|it| it.linkage() == Linkage::LLVMExternalLinkage).collect()
}

fn param(name: &str) -> Param {
    let (kind, size) = match name {
        "number" => (ParamKind::Value, 4),
        "struct" => (ParamKind::Value, 24),
        "slice" => (ParamKind::Slice, 4),
        "scatter" => (ParamKind::Scatter, 4),
        "out" => (ParamKind::Out, 4),
        "rows" => (ParamKind::OutRows, 4),
        "grid" => (ParamKind::OutGrid, 4),
        _ => panic!("`{name}` is no kind of parameter"),
    };
    Param { name: name.into(), type_name: String::new(), kind, size, align: 4, overwrites: false }
}

fn site(line: u32) -> Site {
    Site { file: "given.rs".into(), line, column: 1, message: vec![Piece::Text("given".into())] }
}

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] });
    files.filter(|file| file.extension().is_some_and(|extension| extension == "ll")).collect()
}

fn check_file(path: &Path, prints: bool) {
    let text = fs::read_to_string(path).unwrap();
    let is_rust = ["tests/rust", "tests/check"].iter().any(|stage| path.starts_with(folder(stage)));
    let wanted: Vec<&str> = directive(&text, "TARGETS").unwrap_or("CPU").split(' ').collect();
    let mut targets = TARGETS.to_vec();
    targets.retain(|(_, prefixes)| prefixes.split(',').any(|prefix| wanted.contains(&prefix)));
    assert!(!targets.is_empty(), "no target has a prefix among {wanted:?}");
    for (name, prefixes) in targets {
        let cases = Case::all_in(&text).into_iter().filter(|case| prefixes.split(',').any(|it| it == case.only));
        let output: String = cases.map(|case| case.output(is_rust, target(name))).collect();
        if prints {
            println!("; {} for {name}\n{output}", path.display());
        }
        file_check(path, prefixes, &output);
    }
}

#[test]
fn each_pass_does_what_its_file_checks() {
    let only = std::env::var("CHOIR_PASS_FILE").ok();
    let mut files = files_in(&folder("tests"));
    files.retain(|file| only.as_ref().is_none_or(|name| file.to_string_lossy().contains(name)));
    assert!(!files.is_empty());
    files.retain(|file| std::panic::catch_unwind(|| check_file(file, only.is_some())).is_err());
    assert!(files.is_empty(), "these files failed: {files:#?}");
}

#[test]
fn each_pass_has_a_file_where_its_source_is() {
    let lowering = Target::all().flat_map(lowering_passes).map(|(name, _)| name);
    let mut untested: BTreeSet<&str> = lowering.chain(rust_passes().into_iter().map(|(name, _)| name)).collect();
    for file in files_in(&folder("tests")) {
        let source = folder("src").join(file.strip_prefix(folder("tests")).unwrap()).with_extension("");
        assert!(source.is_dir() || source.with_extension("rs").is_file(), "{} mirrors no source", file.display());
        for Case { pass, .. } in Case::all_in(&fs::read_to_string(&file).unwrap()) {
            assert!(source.ends_with(pass.split('.').next().unwrap()), "`{pass}` is not of {}", source.display());
            untested.remove(pass);
        }
    }
    assert!(untested.is_empty(), "no file under `tests` has a RUN line for {untested:?}");
}

#[test]
fn the_step_that_breaks_a_module_is_named() {
    const STEPS: Steps<Flattening> = &[
        IrStep::Llvm("harmless", "instsimplify"),
        IrStep::OnFunctions("returns_twice", |_, function| Builder::at_end(function.entry_block()).ret(None)),
        IrStep::OnModule("never_reached", |_| unreachable!()),
    ];
    let context = Context::create();
    let module = Module::parse_text(&context, "define void @f() { ret void }").unwrap();
    let error = super::run(STEPS, &module, &mut Flattening::default()).unwrap_err();
    assert!(error.to_string().contains("the step `returns_twice` broke"), "{error}");
}
