//! Gives the device pass's dependencies the features that they have on the host. Cargo unifies features across all that
//! one command builds, and a kernel with others could silently compute something else.
//!
//! No feature is passed over as irrelevant: one can change a constant or a macro, which leave no trace in a kernel.

mod selection;
mod tree;

use super::project::Project;
use crate::run::{Error, Result, hash, variable, watch};
use cargo_metadata::Target;
use choir_cargo::Cargo;
use selection::Selection;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::process::Command;
use toml::Table;
use tree::{Features, Node, Tree, is_choir};

/// The features of the packages that one crate's device pass builds.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct DeviceFeatures(Vec<(Node, Features)>);

/// The features that the device pass must turn on, beyond what the package's own manifest does.
#[derive(Default)]
pub(super) struct Additions(BTreeMap<Node, Features>);

/// The features of the outer build.
#[derive(Default)]
pub(super) struct HostFeatures {
    tree: Tree,
    /// Whether the package itself is built for a build script or a macro, and all that it uses with it.
    is_for_build: bool,
    /// Whether the package's examples and tests are among what the command builds.
    has_own_dev_dependencies: bool,
}

/// Whether the package depends on anything whose features could bear on a kernel.
pub(super) fn can_matter(project: &Project) -> bool {
    project.package.dependencies.iter().any(|dependency| !is_choir(&dependency.name))
}

impl HostFeatures {
    /// There are none if the command makes no program, or if there is no way to know them.
    pub fn read(project: &Project) -> Result<Self> {
        let unknown = |why: &str| {
            println!("cargo::warning={why}, so kernels get only the features that this package's manifest asks for");
            Ok(Self::default())
        };
        let Some(invocation) = &project.invocation else { return unknown("cargo did not start this build") };
        let mut selection = Selection::of(invocation)?;
        if ["doc", "rustdoc", "package", "publish"].contains(&&*selection.command) {
            return Ok(Self::default());
        }
        let is_install = selection.command == "install";
        let names_dependency = selection.values("--features").any(|it| it.as_encoded_bytes().contains(&b'/'));
        if is_install && selection.values("--manifest-path").next().is_none() {
            let name = project.package.name.as_str();
            if !selection.operands.iter().any(|it| it.to_string_lossy().split('@').next() == Some(name)) {
                return unknown("`cargo install` does not tell where the package that it installs is");
            }
            selection.add("--manifest-path", &project.package.manifest_path);
        }
        match Self::select(project, invocation, selection) {
            // It need not keep to the lock file, so `cargo tree` may lack what it would read.
            Err(_) if is_install && !names_dependency => unknown("`cargo install` ran without `--locked`"),
            result => result,
        }
    }

    fn select(project: &Project, invocation: &Cargo, mut selection: Selection) -> Result<Self> {
        // With a target, the tree keeps apart the two sides of a package.
        if selection.values("--target").next().is_none() {
            selection.add("--target", variable("TARGET")?);
        }
        let mut cargo = Command::new(variable("CARGO")?);
        cargo.current_dir(&invocation.folder).args(["tree", "--frozen"]).args(&selection.options);
        let tree = Tree::read(cargo, selection.has_dev_dependencies).map_err(|log| {
            Error::Setup(format!(
                "cannot learn which features this build turns on, which kernels must have too:\n{log}"
            ))
        })?;
        tree.features.keys().filter_map(Node::folder).for_each(|folder| watch(&folder.join("Cargo.toml")));

        let is_own = |node: &Node| node.name() == project.package.name.as_str();
        let is_for_build = !tree.features.keys().any(|node| is_own(node) && !node.is_for_build);
        let has_own_dev_dependencies = selection.has_dev_dependencies && tree.roots.iter().any(is_own);
        Ok(Self { tree, is_for_build, has_own_dev_dependencies })
    }

    fn of(&self, node: &Node) -> Option<&Features> {
        self.tree.features.get(&Node { is_for_build: node.is_for_build || self.is_for_build, ..node.clone() })
    }

    pub fn agrees_with(&self, device: &DeviceFeatures) -> bool {
        device.0.iter().all(|(node, features)| self.of(node).is_none_or(|host| host == features))
    }

    /// Adds to the device pass's features until it has the host's. `tree_with` writes its manifest with some additions,
    /// and gives a `cargo tree` for that.
    pub fn impose(
        &self,
        target: &Target,
        for_development: bool,
        mut tree_with: impl FnMut(&Additions) -> Result<Command>,
    ) -> Result<DeviceFeatures> {
        let mut additions = Additions::default();
        loop {
            let device = match Tree::read(tree_with(&additions)?, false) {
                Ok(tree) => tree.of_kernels(),
                // Cargo fetches what examples and tests need only when it builds them. The device pass will say so.
                Err(_) if for_development && !self.has_own_dev_dependencies => return Ok(DeviceFeatures::default()),
                Err(log) => {
                    return Err(Error::Setup(format!("cannot compile `{}` for the device:\n{log}", target.name)));
                }
            };
            let shared = || device.iter().filter_map(|(node, features)| Some((node, features, self.of(node)?)));
            // A feature may bring in more packages, which lack features in their turn.
            let mut has_added = false;
            for (node, _, host) in shared().filter(|(_, device, host)| !host.is_subset(device)) {
                if additions.0.insert(node.clone(), host.clone()).is_some() {
                    return Err(Error::Setup(format!(
                        "cannot give `{}` the host's features on the device",
                        node.package
                    )));
                }
                has_added = true;
            }
            if has_added {
                continue;
            }
            if !for_development || self.has_own_dev_dependencies {
                shared().try_for_each(|(node, device, host)| refuse_surplus(node, device, host))?;
            }
            return Ok(DeviceFeatures(device.into_iter().collect()));
        }
    }
}

/// Only a dependency under `cfg(choir_device)` gives the device more than the host has.
fn refuse_surplus(node: &Node, device: &Features, host: &Features) -> Result<()> {
    // What such a dependency's own macros ask of `syn` and the like changes no other package's code.
    let is_tool = node.is_for_build && !node.is_proc_macro();
    let Some(feature) = device.difference(host).next().filter(|_| !is_tool) else { return Ok(()) };
    Err(Error::Setup(format!(
        "`{}` has the feature `{feature}` in kernels and not on the host, so they could compute different results\n\
         help: turn it on under `[dependencies]`, and not only under `cfg(choir_device)`",
        node.package
    )))
}

impl Additions {
    /// The tables of a manifest that asks for them.
    pub fn to_tables(&self) -> Table {
        let mut tables = Table::new();
        for (node, features) in &self.0 {
            let kind = if node.is_for_build { "build-dependencies" } else { "dependencies" };
            let entries = node
                .as_dependency(features)
                .map(|entry| (format!("dependency{:x}", hash(&node.package)), entry.into()));
            super::manifest::child(&mut tables, kind).extend(entries);
        }
        tables
    }
}
