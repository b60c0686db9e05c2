//! The features that other packages turn on in this one's dependencies. Cargo unifies them, so the host's code has
//! them, and a kernel without them could silently compute something else.

use super::project::{Project, metadata};
use crate::run::{Result, variable, watch};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::{env, fs};
use toml::{Table, toml};

/// A package as `cargo tree` prints it: `name v1.2.3 (source)`, with no source for crates.io.
#[derive(Default)]
struct Node<'a> {
    features: Vec<&'a str>,
    dependencies: Vec<&'a str>,
}

/// A `[dependencies]` table that asks for those features.
pub(super) fn of_users(project: &Project) -> Result<Table> {
    let name = project.package.name.as_str();
    let users = users_in(&fs::read_to_string(project.consumer.join("Cargo.lock")).unwrap_or_default(), name);
    if users.is_empty() {
        return Ok(Table::new());
    }
    let mut cargo = Command::new(variable("CARGO")?);
    cargo.current_dir(&project.consumer);
    cargo.args(["tree", "--frozen", "--color=never", "--edges=normal,no-proc-macro", "--prefix=depth"]);
    cargo.args(["--format= {p}|{f}", "--target", &variable("TARGET")?]);
    for member in metadata(&project.consumer)?.packages.iter().filter(|member| users.contains(member.name.as_str())) {
        cargo.args(["--package", &member.id.repr]);
    }
    let Some(output) = cargo.output().ok().filter(|output| output.status.success()) else {
        // The users' dependencies are not downloaded, so this build has no users. One that has will download them.
        let downloads = env::var_os("CARGO_HOME").map(|home| Path::new(&home).join("registry/cache"));
        downloads.filter(|folder| folder.exists()).inspect(|folder| watch(folder));
        return Ok(Table::new());
    };
    let text = String::from_utf8_lossy(&output.stdout);
    let tree = parse(&text);
    let folders = tree.keys().filter_map(|package| source_of(package)).map(Path::new);
    folders.filter(|folder| folder.is_absolute()).for_each(|folder| watch(&folder.join("Cargo.toml")));

    let own = format!("{name} v{}", project.package.version);
    let own = tree.iter().filter(|(package, _)| package.split(" (").next() == Some(&own));
    let (mut pending, mut reached) = (own.flat_map(|it| &it.1.dependencies).collect::<Vec<_>>(), BTreeSet::new());
    while let Some(&package) = pending.pop() {
        // The runtime's own features are all for the host.
        if !package.starts_with("choir-rt ") && reached.insert(package) {
            pending.extend(&tree[package].dependencies);
        }
    }
    let wanted = reached.into_iter().filter(|package| !tree[package].features.is_empty());
    let entries = wanted.filter_map(|package| entry(package, &tree[package].features));
    Ok(entries.enumerate().map(|(index, entry)| (format!("dependency{index}"), entry.into())).collect())
}

/// The packages of a lock file that depend on `name`, directly or not.
fn users_in(lock: &str, name: &str) -> BTreeSet<String> {
    let lock: Table = lock.parse().unwrap_or_default();
    let (mut pending, mut users) = (vec![name], BTreeSet::new());
    while let Some(used) = pending.pop() {
        let is_used = |entry: &toml::Value| entry.as_str().and_then(|it| it.split(' ').next()) == Some(used);
        let packages = lock.get("package").and_then(toml::Value::as_array).into_iter().flatten();
        let found = packages.filter_map(|package| {
            package.get("dependencies")?.as_array()?.iter().any(is_used).then(|| package.get("name")?.as_str())?
        });
        pending.extend(found.filter(|&user| users.insert(user.to_owned())));
    }
    users
}

/// Each line is a depth, a package and its features. A package that comes again is marked, and not expanded.
fn parse(text: &str) -> BTreeMap<&str, Node<'_>> {
    let (mut tree, mut ancestors) = (BTreeMap::<&str, Node<'_>>::new(), Vec::new());
    for (depth, rest) in text.lines().filter_map(|line| line.trim_end_matches(" (*)").split_once(' ')) {
        let (Ok(depth), Some((package, features))) = (depth.parse(), rest.rsplit_once('|')) else { continue };
        ancestors.truncate(depth);
        ancestors.last().inspect(|&&parent| tree.entry(parent).or_default().dependencies.push(package));
        ancestors.push(package);
        tree.entry(package).or_default().features = features.split(',').filter(|it| !it.is_empty()).collect();
    }
    tree
}

fn source_of(package: &str) -> Option<&str> {
    package.split_once(" (")?.1.strip_suffix(')')
}

fn entry(package: &str, features: &[&str]) -> Option<Table> {
    let (name, rest) = package.split_once(" v")?;
    let (version, features) = (format!("={}", rest.split([' ', '+']).next()?), features.to_vec());
    let mut entry = toml! { package = name version = version default-features = false features = features };
    let mut set = |key: &str, value: &str| drop(entry.insert(key.into(), value.into()));
    match source_of(package) {
        None => {}
        Some(folder) if Path::new(folder).is_absolute() => set("path", folder),
        Some(registry) if registry.starts_with("registry `") => set("registry", registry.split('`').nth(1)?),
        Some(git) => super::manifest::set_git(git.split('#').next()?, set),
    }
    Some(entry)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_source_becomes_a_dependency() {
        let text = "0 app v0.1.0 (/my (old) work/app)|default\n\
                    1 a v1.2.3+build|std,x\n\
                    2 b v0.2.0 (https://example.org/b?branch=next#0123abcd)|y\n\
                    1 b v0.2.0 (https://example.org/b?branch=next#0123abcd)|y (*)\n\
                    1 c v3.0.0 (registry `own`)|z\n";
        let tree = parse(text);
        let counts: Vec<usize> = tree.values().map(|node| node.dependencies.len()).collect();
        assert_eq!(counts, [1, 3, 0, 0]);
        let expected = [
            toml! { package = "a" version = "=1.2.3" features = ["std", "x"] },
            toml! { package = "app" version = "=0.1.0" features = ["default"] path = "/my (old) work/app" },
            toml! { package = "b" version = "=0.2.0" features = ["y"] git = "https://example.org/b" branch = "next" },
            toml! { package = "c" version = "=3.0.0" features = ["z"] registry = "own" },
        ];
        for ((package, node), mut expected) in tree.iter().zip(expected) {
            expected.insert("default-features".into(), false.into());
            assert_eq!(entry(package, &node.features), Some(expected));
        }
    }
}
