//! Which of a package's crates are worth a device pass.

use super::project::{Project, is_library};
use crate::run::watch;
use cargo_metadata::Target;
use std::fs;
use std::path::{Path, PathBuf};

/// A library always is. Another crate is if a file that may be its own mentions the attribute, or takes in a file
/// from elsewhere.
pub(super) fn may_have_kernels(project: &Project, target: &Target, library_sources: &[PathBuf]) -> bool {
    if is_library(target) {
        return true;
    }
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
    files.iter().any(|file| fs::read_to_string(file).is_ok_and(|text| has_attribute(&text) || takes_in_a_file(&text)))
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
