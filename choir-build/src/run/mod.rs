//! One run of the build script.

mod bindings;
mod checking;
#[cfg(feature = "compiler")]
mod compiler;
mod format_1;
mod kernel_files;
mod prebuilt;
mod products;
mod targets;

use crate::Build;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

/// Set while the build script runs a second time, to show what else it prints.
const REPLAY: &str = "CHOIR_REPLAY";

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("cannot use `{0}`: {1}")]
    File(PathBuf, io::Error),
    #[error("{0}")]
    Setup(String),
    #[cfg(feature = "compiler")]
    #[error(transparent)]
    Compiler(#[from] choir_compiler::Error),
}

type Result<T> = std::result::Result<T, Error>;

pub(crate) fn run(build: &Build) {
    println!("cargo::rustc-check-cfg=cfg(choir_device)");
    if env::var_os(REPLAY).is_some() || env::var_os("CARGO_CFG_CHOIR_DEVICE").is_some() {
        return;
    }
    if let Err(error) = empty_folder().and_then(|folder| fill(build, &folder)) {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
        process::exit(1);
    }
}

/// The folder that the macros read. Nothing that an earlier run left in it is trusted.
fn empty_folder() -> Result<PathBuf> {
    let folder = PathBuf::from(variable("OUT_DIR")?).join("choir/kernels");
    if folder.exists() {
        fs::remove_dir_all(&folder).map_err(at(&folder))?;
    }
    fs::create_dir_all(&folder).map_err(at(&folder))?;
    println!("cargo::rustc-env=CHOIR_KERNELS={}", folder.display());
    Ok(folder)
}

/// Neither docs.rs nor clippy makes a program.
fn needs_no_code() -> bool {
    setting("DOCS_RS").is_some() || env::var("RUSTC_WORKSPACE_WRAPPER").is_ok_and(|it| it.contains("clippy-driver"))
}

/// Prebuilt code only saves time here. It is for published packages, since authors may be editing theirs, and for
/// those with files that cannot be compiled without MLIR.
#[cfg(feature = "compiler")]
fn fill(build: &Build, folder: &Path) -> Result<()> {
    let lacks_mlir = cfg!(not(feature = "mlir")) && !kernel_files::find()?.is_empty();
    let is_checked = checking::of_build(build)?.is_some();
    if is_checked && prebuilt::is_asked_for()? {
        return Err(Error::Setup("checked kernels cannot be prebuilt: set CHOIR_CHECK=0 beside CHOIR_PREBUILD".into()));
    }
    if ((prebuilt::is_packaged()? && !is_checked) || lacks_mlir)
        && !prebuilt::is_asked_for()?
        && let Ok(products) = prebuilt::load(build)
    {
        checking::warn_if_asked_for(build)?;
        return bindings::write_all(folder, &products, Default::default());
    }
    compiler::fill(build, folder)
}

#[cfg(not(feature = "compiler"))]
fn fill(build: &Build, folder: &Path) -> Result<()> {
    if prebuilt::is_asked_for()? {
        return Err(Error::Setup("CHOIR_PREBUILD needs the compiler: add `--features choir-build/compiler`".into()));
    }
    checking::warn_if_asked_for(build)?;
    match prebuilt::load(build) {
        Ok(products) => bindings::write_all(folder, &products, Default::default()),
        Err(_) if needs_no_code() && kernel_files::find()?.is_empty() => write(&folder.join("skipped"), ""),
        Err(error) => Err(error),
    }
}

/// The package's own folder.
fn package_folder() -> Result<PathBuf> {
    variable("CARGO_MANIFEST_DIR").map(PathBuf::from)
}

/// The package's features that are on.
fn enabled_features() -> Vec<String> {
    let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    features.split(',').filter(|feature| !feature.is_empty()).map(str::to_owned).collect()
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
