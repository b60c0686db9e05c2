//! The package that is being built, and the workspace that builds it.

use crate::run::{Error, Result, enabled_features, package_folder, variable};
use cargo_metadata::{Metadata, MetadataCommand, Package, Target};
use choir_abi::instances::crate_id;
use choir_cargo::Cargo;
use std::fs;
use std::path::{Path, PathBuf};

pub(super) struct Project {
    pub package: Package,
    /// The features that are on.
    pub features: Vec<String>,
    /// The root of the package's own workspace.
    pub root: PathBuf,
    /// The root of the workspace whose lock file and `[patch]` are in force. It differs from `root` when the package
    /// is another workspace's dependency.
    pub consumer: PathBuf,
    pub invocation: Option<Cargo>,
}

pub(super) fn is_library(target: &Target) -> bool {
    target.is_lib() || target.is_rlib() || target.is_dylib() || target.is_cdylib() || target.is_staticlib()
}

/// Whether a package's users build this crate. They do not build its tests and examples.
pub(super) fn is_shipped(target: &Target) -> bool {
    is_library(target) || target.is_bin()
}

/// Whether rustc only ever builds it as a test.
pub(super) fn is_test(target: &Target) -> bool {
    target.is_test() || target.is_bench()
}

pub(super) fn id_of(target: &Target) -> u64 {
    crate_id(target.src_path.as_std_path())
}

fn metadata(folder: &Path) -> Result<Metadata> {
    let found = MetadataCommand::new().current_dir(folder).no_deps().other_options(["--offline".to_owned()]).exec();
    found.map_err(|error| Error::Setup(format!("cannot read the package in `{}`: {error}", folder.display())))
}

impl Project {
    pub fn read(invocation: Option<Cargo>) -> Result<Self> {
        let (folder, name) = (package_folder()?, variable("CARGO_PKG_NAME")?);
        let own = metadata(&folder)?;
        let root = PathBuf::from(own.workspace_root);
        let package = own.packages.into_iter().find(|package| package.name == name);
        let package = package.ok_or_else(|| Error::Setup(format!("`{}` does not list `{name}`", root.display())))?;
        let cargo_folder = invocation.as_ref().map_or(Path::new(""), |it| &it.folder);
        let consumer = find_consumer(&root, &name, cargo_folder, Path::new(&variable("OUT_DIR")?));
        Ok(Self { package, features: enabled_features(), root, consumer, invocation })
    }

    /// The crates that could be built with these features, the library first and the binaries next.
    pub fn crates(&self) -> Vec<&Target> {
        let can_build = |target: &&Target| {
            let has_features = target.required_features.iter().all(|feature| self.features.contains(feature));
            has_features && !target.is_custom_build() && !target.is_proc_macro()
        };
        let mut crates: Vec<&Target> = self.package.targets.iter().filter(can_build).collect();
        crates.sort_by_key(|target| (!is_library(target), !is_shipped(target)));
        crates
    }

    pub fn build_script(&self) -> Option<PathBuf> {
        Some(self.package.targets.iter().find(|target| target.is_custom_build())?.src_path.clone().into())
    }
}

/// Cargo does not tell a build script which workspace it builds. It is where cargo runs, or where the
/// target directory is, if the lock file there lists the package.
fn find_consumer(root: &Path, name: &str, cargo_folder: &Path, out: &Path) -> PathBuf {
    let listing = format!("name = \"{name}\"");
    let lists_package =
        |folder: &&Path| fs::read_to_string(folder.join("Cargo.lock")).is_ok_and(|lock| lock.contains(&listing));
    let mut candidates = cargo_folder.ancestors().chain(out.ancestors()).filter(|folder| folder.is_absolute());
    candidates.find(lists_package).unwrap_or(root).to_owned()
}
