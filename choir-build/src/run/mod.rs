//! One run of the build script.

mod bindings;
mod cache;
mod device_pass;
mod features;
mod manifest;
mod mlir;
mod project;
mod sources;
mod targets;
mod toolchain;

use crate::Build;
use bindings::Compiled;
use cache::Cache;
use choir_abi::Target;
use choir_compiler::rust::{self, About};
use choir_compiler::{Emitted, Unit};
use device_pass::{DevicePass, Outcome};
use project::Project;
use rayon::prelude::*;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::{env, fs, io, process};
use toolchain::Toolchain;

/// Set while the build script runs a second time, to show what else it prints.
const REPLAY: &str = "CHOIR_REPLAY";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot use `{0}`: {1}")]
    File(PathBuf, io::Error),
    #[error("{0}")]
    Setup(String),
    #[error(transparent)]
    Compiler(#[from] choir_compiler::Error),
}

type Result<T> = std::result::Result<T, Error>;

pub(crate) fn run(build: &Build) {
    println!("cargo::rustc-check-cfg=cfg(choir_device)");
    if env::var_os(REPLAY).is_some() || env::var_os("CARGO_CFG_CHOIR_DEVICE").is_some() {
        return;
    }
    if let Err(error) = workers().and_then(|pool| pool.install(|| compile(build))) {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
        process::exit(1);
    }
}

/// As many threads as cargo has jobs.
fn workers() -> Result<rayon::ThreadPool> {
    // LLVM recurses deeply, and counts on the stack of a main thread.
    let pool = rayon::ThreadPoolBuilder::new().stack_size(8 << 20);
    let pool = pool.num_threads(variable("NUM_JOBS")?.parse().unwrap_or(1)).build();
    pool.map_err(|error| Error::Setup(format!("cannot start threads: {error}")))
}

fn compile(build: &Build) -> Result<()> {
    let out = PathBuf::from(variable("OUT_DIR")?).join("choir");
    let folder = out.join("kernels");
    if folder.exists() {
        fs::remove_dir_all(&folder).map_err(at(&folder))?;
    }
    fs::create_dir_all(&folder).map_err(at(&folder))?;
    println!("cargo::rustc-env=CHOIR_KERNELS={}", folder.display());
    // Neither docs.rs nor clippy makes a program.
    let is_clippy = env::var("RUSTC_WORKSPACE_WRAPPER").is_ok_and(|wrapper| wrapper.contains("clippy-driver"));
    if setting("DOCS_RS").is_some() || is_clippy {
        write(&folder.join("skipped"), "")?;
        return mlir::load_all(build, &folder).map(drop);
    }

    let targets = targets::of_build(build)?;
    let toolchain = Toolchain::find()?;
    let project = Project::read()?;
    // Above `PROFILE/build/PACKAGE/out/choir`, so that all profiles share it.
    let shared = out.ancestors().nth(5).unwrap_or(&out).join("choir");
    let cache = Cache::new(&shared.join("cache"), &project, toolchain.tools.clone())?;
    for file in mlir::load_all(build, &folder)? {
        file.compile(&targets, &cache, &folder)?;
    }
    let pass = DevicePass::prepare(&project, &toolchain, &out, shared)?;
    let (mut kernels, mut failures) = (Vec::new(), String::new());
    let mut library_sources = Vec::new();
    for target in project.crates() {
        if !sources::may_have_kernels(&project, target, &library_sources) {
            continue;
        }
        let mut outcome = pass.compile(target)?;
        while let Outcome::Failed(errors) = &outcome
            && mlir::answer_requests(errors)?
        {
            outcome = pass.compile(target)?;
        }
        match outcome {
            Outcome::Library { bytes, sources } => {
                let crate_name = target.name.replace('-', "_");
                let options =
                    rust::Options { crate_name: &crate_name, root: &project.root, line_tables: build.line_tables };
                let owner = (
                    &project.package.name.to_string(),
                    project.package.version.to_string(),
                    &target.kind,
                    &target.name,
                );
                let units = rust::read(&bytes, &options)?;
                kernels.extend(emit_all(units, hash(&format!("{owner:?}")), &targets, &cache));
                sources.iter().for_each(|source| watch(source));
                library_sources.extend(sources.into_iter().filter(|_| project::is_library(target)));
            }
            Outcome::Failed(errors) => failures += &errors,
        }
    }
    if !failures.is_empty() {
        write(&folder.join("failed"), format!("this crate does not compile for the device:\n\n{failures}"))?;
        // rustc listed no sources, so the next build must try again whatever changed.
        watch(&folder.join("never-written"));
    }
    cache.drop_unused();
    bindings::write_all(&folder, &project.root, &kernels)
}

/// Compiles each unit for each of its targets, all in parallel. `owner` tells this crate from all others.
fn emit_all(
    units: Vec<(About, choir_compiler::Result<Unit>)>,
    owner: u64,
    targets: &[Target],
    cache: &Cache,
) -> Vec<Compiled> {
    let names: Vec<Option<String>> =
        units.iter().map(|(_, unit)| unit.as_ref().ok().map(|unit| unit.name.clone())).collect();
    let compile = |(index, (about, unit)): (usize, (About, choir_compiler::Result<Unit>))| {
        let code = unit.and_then(|unit| {
            // CPU objects share the program's one table of symbols.
            let namesakes = names[..index].iter().filter(|name| **name == names[index]).count();
            let linked = Unit {
                symbol: format!("{}_{:016x}", unit.symbol, hash(&(owner, &unit.name, namesakes))),
                ..unit.clone()
            };
            let emit =
                |target: Target| cache.emit(if matches!(target, Target::Cpu(_)) { &linked } else { &unit }, target);
            let results: Vec<_> = targets::of_kernel(&about, targets)?.into_par_iter().map(emit).collect();
            Ok((unit, results.into_iter().collect::<choir_compiler::Result<Vec<Emitted>>>()?))
        });
        Compiled { about, code }
    };
    units.into_par_iter().enumerate().map(compile).collect()
}

/// A variable that cargo sets for build scripts.
fn variable(name: &str) -> Result<String> {
    env::var(name)
        .map_err(|_| Error::Setup(format!("`{name}` is not set: call `choir_build::compile()` from `build.rs`")))
}

/// A variable that the user may set.
fn setting(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::File(path.to_owned(), error)
}

/// Writes a file unless it is so already, so that cargo sees no change.
fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content.as_ref()) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content)).map_err(at(path))
}

fn hash(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}
