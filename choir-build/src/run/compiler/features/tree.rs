//! The packages of a build and their features, as `cargo tree` prints them. `cargo metadata` would not do: it unifies
//! the features of the whole workspace, and of all kinds of dependency.

use crate::run::compiler::manifest::set_git;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use toml::{Table, toml};

const PROC_MACRO: &str = " (proc-macro)";

/// Cargo gives a package one set of features in programs, and another in build scripts and macros.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Node {
    /// `name v1.2.3 (source)`, with no source for crates.io.
    pub package: String,
    pub is_for_build: bool,
}

pub(super) type Features = BTreeSet<String>;

#[derive(Default)]
pub(super) struct Tree {
    pub roots: Vec<Node>,
    pub features: BTreeMap<Node, Features>,
    dependencies: BTreeMap<Node, Vec<Node>>,
}

impl Tree {
    /// `cargo` is a `cargo tree` that has its packages and its targets. The error is cargo's own.
    pub fn read(mut cargo: Command, has_dev_dependencies: bool) -> Result<Self, String> {
        cargo.arg(if has_dev_dependencies { "--edges=normal,build,dev" } else { "--edges=normal,build" });
        cargo.args(["--color=never", "--charset=ascii", "--format={p}|{f}"]);
        match cargo.output().map_err(|error| format!("cannot run cargo: {error}"))? {
            output if output.status.success() => Ok(Self::parse(&String::from_utf8_lossy(&output.stdout))),
            output => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        }
    }

    /// Each level is indented by four. A package that comes again is marked, and not expanded.
    fn parse(text: &str) -> Self {
        let mut tree = Self::default();
        // Each with whether its build dependencies are being listed.
        let mut ancestors = Vec::<(Node, bool)>::new();
        for line in text.lines().map(|line| line.trim_end_matches(" (*)")) {
            let entry = line.trim_start_matches(['|', '`', '-', ' ']);
            let depth = (line.len() - entry.len()) / 4;
            if let Some((_, lists_build)) = ancestors.get_mut(depth).filter(|_| entry.starts_with('[')) {
                *lists_build = entry == "[build-dependencies]";
            } else if let Some((package, features)) = entry.rsplit_once('|') {
                ancestors.truncate(depth);
                let parent = ancestors.last();
                let is_under_build = parent.is_some_and(|(parent, lists_build)| parent.is_for_build || *lists_build);
                let node =
                    Node { package: package.into(), is_for_build: is_under_build || package.contains(PROC_MACRO) };
                match parent {
                    Some((parent, _)) => tree.dependencies.entry(parent.clone()).or_default().push(node.clone()),
                    None => tree.roots.push(node.clone()),
                }
                let features = features.split(',').filter(|it| !it.is_empty()).map(str::to_owned);
                tree.features.entry(node.clone()).or_default().extend(features);
                ancestors.push((node, false));
            }
        }
        tree
    }

    /// What the roots depend on, but for choir itself, whose features are all for the host.
    pub fn of_kernels(&self) -> BTreeMap<Node, Features> {
        let below = |node: &Node| self.dependencies.get(node).into_iter().flatten();
        let mut pending: Vec<&Node> = self.roots.iter().flat_map(below).collect();
        let mut reached = BTreeMap::new();
        while let Some(node) = pending.pop() {
            if !is_choir(node.name()) && reached.insert(node.clone(), self.features[node].clone()).is_none() {
                pending.extend(below(node));
            }
        }
        reached
    }
}

pub(super) fn is_choir(package: &str) -> bool {
    ["choir-rt", "choir-build"].contains(&package)
}

impl Node {
    pub fn name(&self) -> &str {
        self.package.split(' ').next().unwrap_or_default()
    }

    pub fn is_proc_macro(&self) -> bool {
        self.package.contains(PROC_MACRO)
    }

    fn source(&self) -> Option<&str> {
        let rest = self.package.split_once(PROC_MACRO).map_or(&*self.package, |(_, rest)| rest);
        rest.split_once(" (")?.1.strip_suffix(')')
    }

    /// The package's folder, if it is a local one.
    pub fn folder(&self) -> Option<&Path> {
        self.source().map(Path::new).filter(|folder| folder.is_absolute())
    }

    /// An entry for a manifest, which asks for this very package with `features`.
    pub fn as_dependency(&self, features: &Features) -> Option<Table> {
        let (name, rest) = self.package.split_once(" v")?;
        let version = format!("={}", rest.split([' ', '+']).next()?);
        let features = Vec::from_iter(features.iter().cloned());
        let mut entry = toml! { package = name version = version default-features = false features = features };
        let mut set = |key: &str, value: &str| drop(entry.insert(key.into(), value.into()));
        match self.source() {
            None => {}
            Some(folder) if self.folder().is_some() => set("path", folder),
            Some(registry) if registry.starts_with("registry `") => set("registry", registry.split('`').nth(1)?),
            Some(git) => set_git(git.split('#').next()?, set),
        }
        Some(entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\
app v0.1.0 (/work/app)|default
|-- a v1.2.3+build|std,x
|   `-- b v0.2.0 (https://example.org/b?branch=next#0123abcd)|y
|   [build-dependencies]
|   `-- c v3.0.0 (registry `own`)|z
|-- choir-rt v0.1.0|cudarc
|   `-- cudarc v1.0.0|
`-- d v0.1.0 (proc-macro) (/my (old) work/d)|
    `-- a v1.2.3+build|std
[dev-dependencies]
`-- b v0.2.0 (https://example.org/b?branch=next#0123abcd)|y (*)
";

    #[test]
    fn each_kind_of_source_becomes_a_dependency_on_its_own_side() {
        let expected = [
            (false, toml! { package = "a" version = "=1.2.3" features = ["std", "x"] }),
            (true, toml! { package = "a" version = "=1.2.3" features = ["std"] }),
            (
                false,
                toml! { package = "b" version = "=0.2.0" features = ["y"] git = "https://example.org/b" branch = "next" },
            ),
            (true, toml! { package = "c" version = "=3.0.0" features = ["z"] registry = "own" }),
            (true, toml! { package = "d" version = "=0.1.0" features = [] path = "/my (old) work/d" }),
        ];
        let found = Tree::parse(TEXT).of_kernels();
        assert_eq!(found.len(), expected.len());
        for ((node, features), (is_for_build, mut entry)) in found.iter().zip(expected) {
            entry.insert("default-features".into(), false.into());
            assert_eq!((node.is_for_build, node.as_dependency(features)), (is_for_build, Some(entry)));
        }
    }
}
