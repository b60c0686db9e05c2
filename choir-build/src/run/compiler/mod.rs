//! Compiles a package's kernels from their sources.

mod cache;
mod crates;
mod device_pass;
mod features;
mod instances;
mod manifest;
#[cfg_attr(not(feature = "mlir"), path = "no_mlir.rs")]
mod mlir;
mod namesakes;
mod progress;
mod project;
mod recheck;
mod report;
mod rust;
mod signatures;
mod sources;
mod survey;
mod toolchain;
mod users_of_choir;

use super::products::Products;
use super::{Error, Result, bindings, checking, needs_no_code, prebuilt, targets, variable, watch, write};
use crate::Build;
use cache::Cache;
use choir_abi::instances::{CrateRecord, Purpose};
use choir_cargo::Cargo;
use crates::{Crates, Setting};
use device_pass::DevicePass;
use features::HostFeatures;
use project::{Project, id_of};
use recheck::Recheck;
use std::path::{Path, PathBuf};
use toolchain::Toolchain;

/// Leaves in `folder` all that the macros read.
pub(super) fn fill(build: &Build, folder: &Path) -> Result<()> {
    workers()?.install(|| {
        if needs_no_code() {
            write(&folder.join("skipped"), "")?;
            return mlir::load_all(build, folder).map(drop);
        }
        compile(build, folder)
    })
}

/// As many threads as cargo has jobs.
fn workers() -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(choir_compiler::STACK_BYTES);
    let pool = pool.num_threads(variable("NUM_JOBS")?.parse().unwrap_or(1)).build();
    pool.map_err(|error| Error::Setup(format!("cannot start threads: {error}")))
}

fn compile(build: &Build, folder: &Path) -> Result<()> {
    let targets = targets::of_build(build)?;
    let recheck = Recheck::asked_for()?;
    let invocation = recheck.as_ref().map_or_else(Cargo::parent, |it| Cargo::of(it.cargo_process));
    let (toolchain, project) = rayon::join(Toolchain::find, || Project::read(invocation));
    let (toolchain, project) = (toolchain?, project?);
    let host = if features::can_matter(&project) { HostFeatures::read(&project)? } else { HostFeatures::default() };
    if let Some(recheck) = &recheck
        && recheck.is_needless(&host)?
    {
        return write(&folder.join("unchanged"), "");
    }
    let out = folder.parent().unwrap_or(folder);
    let shared = shared_folder(recheck.as_ref().map_or(folder, |it| &it.first)).unwrap_or(out).join("choir");
    let tests = recheck.as_ref().filter(|it| it.purpose == Purpose::Tests).map(|it| it.crate_id);
    let cache = Cache::new(&shared.join("cache"), &project, tests, toolchain.tools.clone())?;
    let cargo = project.invocation.as_ref();
    let mut products = Products::default();
    // No feature bears on these files, but the device pass needs their signatures in any run.
    for file in mlir::load_all(build, folder)?.into_iter().filter(|_| recheck.is_none()) {
        let what = format!("the kernel files of {} {}", project.package.name, progress::for_targets(&targets));
        products.files.push(progress::compiling(cargo, &what, || file.compile(&targets, &cache))?);
    }
    let pass = DevicePass::prepare(&project, &toolchain, out, shared, checking::of_build(build)?)?;
    let setting = Setting { build, project: &project, pass, host: &host, targets: &targets, cache: &cache };
    let mut crates = Crates::new(setting, products);
    if let Some(recheck) = recheck {
        for target in project.crates().into_iter().filter(|target| id_of(target) == recheck.crate_id) {
            let first = CrateRecord::read(&recheck.first, recheck.crate_id).unwrap_or_default();
            match recheck.purpose {
                Purpose::Features => crates.add_again(target, first.table.is_some() || first.tests_may_launch),
                Purpose::Crate => crates.add_again(target, true),
                Purpose::Tests => crates.add_tests(target, &first),
            }?;
        }
        write_results(folder, &crates)?;
        tests.inspect(|_| cache.drop_unused());
        return recheck.finish(folder);
    }

    let (shipped, others): (Vec<_>, Vec<_>) = project.crates().into_iter().partition(|it| project::is_shipped(it));
    let mut sources: Vec<_> = project.build_script().into_iter().collect();
    for target in shipped {
        sources.extend(crates.add(target)?);
    }
    if prebuilt::is_asked_for()? {
        prebuild(build, &crates, &sources)?;
    }
    others.into_iter().try_for_each(|target| crates.add(target).map(drop))?;
    instances::refuse_shared_names(&crates.products.instances, &project)?;
    write_results(folder, &crates)?;
    cache.drop_unused();
    recheck::prepare(folder, cargo.filter(|_| features::can_matter(&project)), &crates.features)
}

/// Writes the package's prebuilt file, unless rustc is going to report a kernel's error.
fn prebuild(build: &Build, crates: &Crates<'_>, sources: &[PathBuf]) -> Result<()> {
    if !crates.failures.is_empty() {
        return Err(Error::Setup(format!("cannot prebuild this package:\n{}", crates.failures)));
    }
    let is_whole = crates.products.rust_kernels().all(|kernel| kernel.bundle.is_ok());
    if is_whole { prebuilt::store(build, &crates.products, sources) } else { Ok(()) }
}

fn write_results(folder: &Path, crates: &Crates<'_>) -> Result<()> {
    if !crates.failures.is_empty() {
        write(&folder.join("failed"), format!("this crate does not compile for the device:\n\n{}", crates.failures))?;
        // rustc listed no sources, so the next build must try again whatever changed.
        watch(&folder.join("never-written"));
    }
    bindings::write_all(folder, &crates.products, crates.records.clone())
}

/// The folder above `PROFILE/build`, which all profiles share. How deep `OUT_DIR` lies in that depends on cargo's version.
fn shared_folder(inside_out_dir: &Path) -> Option<&Path> {
    inside_out_dir.ancestors().find(|folder| folder.ends_with("build"))?.parent()?.parent()
}
