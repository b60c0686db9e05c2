//! The manifests of the device pass. They leave out the build dependencies, which would build this crate again.

use super::project::Project;
use crate::run::{Error, Result, at, write};
use cargo_metadata::{Dependency, DependencyKind, Target};
use std::fs;
use std::path::Path;
use toml::{Table, Value, toml};

/// A package whose library is `target`. `library` is the folder of the package's own library, if `target` uses it.
pub(super) fn package(
    project: &Project,
    target: &Target,
    for_development: bool,
    name: &str,
    crate_type: &str,
    library: Option<&Path>,
) -> Table {
    let (version, edition) = (project.package.version.to_string(), target.edition.as_str());
    let (crate_name, source) = (target.name.replace('-', "_"), target.src_path.as_str());
    let mut manifest = toml! {
        [package]
        name = name
        version = version
        edition = edition
        [lib]
        name = crate_name
        path = source
        crate-type = [crate_type]
    };
    let is_kept = |it: &&Dependency| {
        it.kind == DependencyKind::Normal || (for_development && it.kind == DependencyKind::Development)
    };
    let kept: Vec<&Dependency> = project.package.dependencies.iter().filter(is_kept).collect();
    for dependency in &kept {
        let holder = match &dependency.target {
            Some(platform) => child(child(&mut manifest, "target"), &platform.to_string()),
            None => &mut manifest,
        };
        add_dependency(child(child(holder, "dependencies"), key_of(dependency)), dependency);
    }
    if let Some(folder) = library {
        let (path, features) = (folder.to_string_lossy().into_owned(), project.features.clone());
        let entry = toml! { path = path default-features = false features = features };
        child(&mut manifest, "dependencies").insert(project.package.name.to_string(), entry.into());
    }

    // A feature may speak of a dependency that was left out.
    let is_known = |entry: &&String| {
        let named = entry.strip_prefix("dep:").or_else(|| Some(entry.split_once('/')?.0.trim_end_matches('?')));
        named.is_none_or(|named| kept.iter().any(|dependency| key_of(dependency) == named))
    };
    for (feature, entries) in &project.package.features {
        let entries: Vec<String> = entries.iter().filter(is_known).cloned().collect();
        child(&mut manifest, "features").insert(feature.clone(), entries.into());
    }
    manifest
}

/// This package with no dependencies, and with features that turn nothing on.
pub(super) fn stub() -> Table {
    let version = env!("CARGO_PKG_VERSION");
    let mut stub = toml! {
        [package]
        name = "choir-build"
        version = version
        edition = "2024"
        [workspace]
    };
    let mut own: Table = include_str!("../../../Cargo.toml").parse().expect("cargo has read this manifest");
    let features = child(&mut own, "features").keys().map(|name| (name.clone(), Value::Array(Vec::new())));
    child(&mut stub, "features").extend(features);
    stub
}

/// Makes `manifest` depend on an empty package in `folder`, which has the dependencies in `tables`. Cargo would refuse
/// them beside the manifest's own, as second names of one crate.
pub(super) fn add_indirectly(manifest: &mut Table, folder: &Path, tables: Table) -> Result<()> {
    let mut package = toml! {
        [package]
        name = "choir-features"
        edition = "2021"
    };
    package.extend(tables);
    write(&folder.join("Cargo.toml"), package.to_string())?;
    write(&folder.join("src/lib.rs"), "")?;
    let path = folder.to_string_lossy().into_owned();
    child(manifest, "dependencies").insert("choir-features".into(), toml! { path = path }.into());
    Ok(())
}

/// Makes `manifest` the root of a workspace with the consumer's `[patch]`.
pub(super) fn make_root(manifest: &mut Table, consumer: &Path) -> Result<()> {
    let path = consumer.join("Cargo.toml");
    let text = fs::read_to_string(&path).map_err(at(&path))?;
    let mut root: Table =
        text.parse().map_err(|error| Error::Setup(format!("cannot read `{}`: {error}", path.display())))?;
    if let Some(Value::Table(mut registries)) = root.remove("patch") {
        let patches = registries.iter_mut().filter_map(|(_, patches)| patches.as_table_mut()).flatten();
        for path in patches.filter_map(|(_, patch)| patch.get_mut("path")) {
            *path = consumer.join(path.as_str().unwrap_or_default()).to_string_lossy().into_owned().into();
        }
        manifest.insert("patch".into(), registries.into());
    }
    manifest.insert("workspace".into(), toml! { resolver = "2" }.into());
    Ok(())
}

fn key_of(dependency: &Dependency) -> &str {
    dependency.rename.as_deref().unwrap_or(&dependency.name)
}

pub(super) fn child<'a>(table: &'a mut Table, key: &str) -> &'a mut Table {
    let child = table.entry(key).or_insert_with(|| Table::new().into());
    child.as_table_mut().expect("only tables are put under these keys")
}

/// `entry` is not empty if the package lists the dependency twice, as a normal one and for development.
fn add_dependency(entry: &mut Table, dependency: &Dependency) {
    let was = |key: &str| entry.get(key).and_then(Value::as_bool);
    let optional = was("optional").unwrap_or(true) && dependency.optional;
    let default_features = was("default-features").unwrap_or(false) || dependency.uses_default_features;
    let mut features = entry.get("features").and_then(Value::as_array).cloned().unwrap_or_default();
    features.extend(dependency.features.iter().cloned().map(Value::from));
    let package = dependency.name.as_str();
    entry.extend(
        toml! { package = package optional = optional default-features = default_features features = features },
    );

    let mut set = |key: &str, value: &str| drop(entry.insert(key.into(), value.into()));
    let git = dependency.source.as_ref().and_then(|source| source.repr.strip_prefix("git+"));
    if let Some(path) = &dependency.path {
        set("path", path.as_str());
    } else if let Some(git) = git {
        set_git(git, set);
    } else {
        set("version", &dependency.req.to_string());
        dependency.registry.iter().for_each(|index| set("registry-index", index));
    }
}

/// Sets the keys that name a repository, from `URL?branch=NAME` or the like.
pub(super) fn set_git(source: &str, mut set: impl FnMut(&str, &str)) {
    let (url, query) = source.split_once('?').unwrap_or((source, ""));
    set("git", url);
    form_urlencoded::parse(query.as_bytes()).for_each(|(kind, reference)| set(&kind, &reference));
}
