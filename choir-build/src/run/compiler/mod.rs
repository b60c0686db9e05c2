//! Compiles a package's kernels from their sources.

mod cache;
mod device_pass;
mod features;
mod manifest;
#[cfg_attr(not(feature = "mlir"), path = "no_mlir.rs")]
mod mlir;
mod progress;
mod project;
mod recheck;
mod rust;
mod signatures;
mod sources;
mod toolchain;

use super::products::{Products, TableFile};
use super::{Error, Result, bindings, hash, needs_no_code, prebuilt, targets, variable, watch, write};
use crate::Build;
use cache::Cache;
use choir_abi::Target;
use choir_cargo::Cargo;
use choir_compiler::rust::{CrateKernels, Options, TableObject};
use device_pass::{DevicePass, Outcome};
use features::HostFeatures;
use project::Project;
use recheck::{FeaturesByCrate, Recheck};
use std::path::Path;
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
    let cache = Cache::new(&shared.join("cache"), &project, toolchain.tools.clone())?;
    let cargo = project.invocation.as_ref();
    let for_targets = format!("for {} targets (CHOIR_TARGETS can name fewer)", targets.len());
    let mut products = Products::default();
    // No feature bears on these files, but the device pass needs their signatures in any run.
    for file in mlir::load_all(build, folder)?.into_iter().filter(|_| recheck.is_none()) {
        let what = format!("the kernel files of {} {for_targets}", project.package.name);
        products.files.push(progress::compiling(cargo, &what, || file.compile(&targets, &cache))?);
    }
    let pass = DevicePass::prepare(&project, &toolchain, out, shared)?;
    let (mut failures, mut library_sources) = (String::new(), Vec::new());
    // What a published package needs: how many of the kernels, and their sources.
    let (mut shipped, mut shipped_sources) = (0, project.build_script().into_iter().collect::<Vec<_>>());
    let mut shipped_tables = 0;
    let mut features = FeaturesByCrate::new();
    let system = toolchain::target_system()?;
    let cpu = Target::named("cpu", &variable("CARGO_CFG_TARGET_ARCH")?).ok().map(|levels| levels[0]);
    for target in project.crates() {
        let crate_name = &target.name.replace('-', "_");
        let is_wanted = recheck.as_ref().is_none_or(|it| it.crate_name == *crate_name);
        if !is_wanted || !sources::may_have_kernels(&project, target, &library_sources) {
            continue;
        }
        features.entry(crate_name.clone()).or_default().push(pass.configure(target, &host)?);
        let what = format!("{} and its dependencies for the device (later builds reuse them)", target.name);
        match progress::compiling(cargo, &what, || pass.compile(target))? {
            Outcome::Library { bytes, sources } => {
                let (package, root) = (&project.package, &project.root);
                let options = Options { crate_name, root, line_tables: build.line_tables, system, cpu };
                let owner = format!("{} {} {:?} {}", package.name, package.version, target.kind, target.name);
                let what = format!("the kernels of {} {for_targets}", target.name);
                progress::compiling(cargo, &what, || -> Result<()> {
                    let CrateKernels { units, tables } = choir_bridge::read(&bytes, &options)?;
                    tables.into_iter().for_each(|table| add_table(&mut products, table));
                    products.kernels.extend(rust::emit_all(units, hash(&owner), &targets, &cache, root)?);
                    Ok(())
                })?;
                sources.iter().for_each(|source| watch(source));
                if project::is_shipped(target) {
                    shipped = products.kernels.len();
                    shipped_tables = products.tables.len();
                    shipped_sources.extend(sources.iter().cloned());
                }
                library_sources.extend(sources.into_iter().filter(|_| project::is_library(target)));
            }
            Outcome::Failed(errors) if project::is_shipped(target) && prebuilt::is_asked_for()? => {
                return Err(Error::Setup(format!("cannot prebuild `{}`:\n{errors}", target.name)));
            }
            Outcome::Failed(errors) => failures += &errors,
        }
    }
    if !failures.is_empty() {
        write(&folder.join("failed"), format!("this crate does not compile for the device:\n\n{failures}"))?;
        // rustc listed no sources, so the next build must try again whatever changed.
        watch(&folder.join("never-written"));
    }
    bindings::write_all(folder, &products)?;
    if let Some(recheck) = recheck {
        return recheck.finish(folder);
    }
    cache.drop_unused();
    if let Some(invocation) = cargo.filter(|_| features::can_matter(&project)) {
        recheck::prepare(folder, invocation, &features)?;
    }
    products.kernels.truncate(shipped);
    products.tables.truncate(shipped_tables);
    if prebuilt::is_asked_for()? && products.kernels.iter().all(|kernel| kernel.bundle.is_ok()) {
        prebuilt::store(build, products, &shipped_sources)?;
    }
    Ok(())
}

fn add_table(products: &mut Products, TableObject { symbol, bytes }: TableObject) {
    if products.tables.iter().all(|known| known.symbol != symbol) {
        products.tables.push(TableFile { symbol, object: bytes.into() });
    }
}

/// The folder above `PROFILE/build`, which all profiles share. How deep `OUT_DIR` lies in that depends on cargo's version.
fn shared_folder(inside_out_dir: &Path) -> Option<&Path> {
    inside_out_dir.ancestors().find(|folder| folder.ends_with("build"))?.parent()?.parent()
}
