//! What a crate's text says of it, before any device pass.

use super::project::Project;
use crate::run::watch;
use cargo_metadata::Target;
use std::fs;
use std::path::{Path, PathBuf};

/// What the files that may be a crate's own speak of.
#[derive(Clone, Copy)]
pub(super) struct Mentions {
    /// `#[kernel]`, or a file from elsewhere.
    pub kernels: bool,
    pub closures: bool,
    /// Any of our macros, in a file that is surely its own.
    pub macros: bool,
    pub tests: bool,
}

pub(super) fn has_tests(sources: &[PathBuf]) -> bool {
    sources.iter().any(|file| fs::read_to_string(file).is_ok_and(|text| has_test_attribute(&text)))
}

/// For a crate other than the library, whose sources are `library_sources`.
pub(super) fn mentions(project: &Project, target: &Target, library_sources: &[PathBuf]) -> Mentions {
    let root = target.src_path.as_std_path();
    let folder = root.parent().filter(|folder| !folder.join("Cargo.toml").exists());
    let mut files = vec![root.to_owned()];
    folder.inspect(|folder| add_rust_files(folder, &mut files));
    let is_anothers = |file: &PathBuf| {
        file != root
            && (library_sources.contains(file) || project.package.targets.iter().any(|other| other.src_path == *file))
    };
    files.retain(|file| !is_anothers(file));
    // A new module needs a `mod` line in one of these.
    files.iter().for_each(|file| watch(file));
    let texts: Vec<(&Path, String)> =
        files.iter().filter_map(|file| Some((&**file, fs::read_to_string(file).ok()?))).collect();
    let any = |has: fn(&str) -> bool| texts.iter().any(|(_, text)| has(text));
    let calls_macro =
        |text: &&str| has_attribute(text) || text.contains("closure!") || text.contains("include_kernel!");
    Mentions {
        kernels: any(has_attribute) || any(takes_in_a_file),
        closures: any(|text| text.contains("closure!")),
        macros: declared_modules(root, &texts).iter().any(calls_macro),
        tests: any(has_test_attribute),
    }
}

/// The text of `root`, and of each file whose module one of those declares. Tests share a folder.
fn declared_modules<'a>(root: &Path, texts: &'a [(&Path, String)]) -> Vec<&'a str> {
    let (mut found, mut others): (Vec<_>, Vec<_>) = texts.iter().partition(|(file, _)| *file == root);
    let mut next = 0;
    while let Some((_, text)) = found.get(next).copied() {
        found.extend(others.extract_if(.., |(file, _)| {
            let module =
                if file.ends_with("mod.rs") { file.parent().and_then(Path::file_name) } else { file.file_stem() };
            text.contains(&format!("mod {};", module.unwrap_or_default().display()))
        }));
        next += 1;
    }
    found.into_iter().map(|(_, text)| &**text).collect()
}

/// `#[test]`, `cfg(test)`, and other crates' forms such as `#[tokio::test(..)]`.
fn has_test_attribute(text: &str) -> bool {
    ["test]", "test)", "test(", "test,", "test_case"].iter().any(|form| text.contains(form))
}

fn takes_in_a_file(text: &str) -> bool {
    text.contains("#[path") || text.contains("include!")
}

fn has_attribute(text: &str) -> bool {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    text.match_indices("kernel").any(|(at, word)| {
        let (before, after) = (&text[..at], text[at + word.len()..].trim_start());
        !before.ends_with(is_word)
            && before.trim_end().ends_with(['[', ':', ',', '{'])
            && after.starts_with([']', '(', ')', 'a'])
    })
}

fn add_rust_files(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !path.join("Cargo.toml").exists() {
            add_rust_files(&path, files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
}
