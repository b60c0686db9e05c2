//! Which of a package's dependencies could have kernels, by the lock file.

use super::project::Project;
use cargo_metadata::DependencyKind;
use serde::Deserialize;
use std::collections::HashSet;
use std::fs;

#[derive(Deserialize)]
struct Lock {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    /// Each is a name, and perhaps a version after a space.
    #[serde(default)]
    dependencies: Vec<String>,
}

/// Whether a dependency of that kind leads to a package with a build script that calls choir.
pub(super) fn any_among(project: &Project, kind: DependencyKind) -> bool {
    let of_kind = project.package.dependencies.iter().filter(|it| it.kind == kind);
    let mut waiting: Vec<&str> = of_kind.map(|it| &*it.name).filter(|&name| name != "choir-rt").collect();
    if waiting.is_empty() {
        return false;
    }
    let text = fs::read_to_string(project.consumer.join("Cargo.lock")).unwrap_or_default();
    let Ok(lock) = toml::from_str::<Lock>(&text) else { return true };
    let mut seen = HashSet::new();
    while let Some(name) = waiting.pop() {
        if seen.insert(name) {
            let needed = lock.package.iter().filter(|it| it.name == name).flat_map(|it| &it.dependencies);
            waiting.extend(needed.filter_map(|entry| entry.split(' ').next()));
        }
    }
    seen.contains("choir-build")
}
