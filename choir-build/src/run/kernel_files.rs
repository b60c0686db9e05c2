//! Finds the package's files of kernels.

use super::{Result, at, package_folder, watch};
use std::path::{Path, PathBuf};

const FOLDER: &str = "kernels";
const EXTENSIONS: [&str; 2] = ["mlir", "pto"];

/// The files under `kernels/`, in order.
pub(super) fn find() -> Result<Vec<PathBuf>> {
    let (folder, mut paths) = (package_folder()?.join(FOLDER), Vec::new());
    if folder.is_dir() {
        watch(&folder);
        add(&folder, &mut paths)?;
    }
    paths.sort();
    Ok(paths)
}

fn add(folder: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    for entry in std::fs::read_dir(folder).map_err(at(folder))? {
        let entry = entry.map_err(at(folder))?;
        let path = entry.path();
        // Editors and macOS leave hidden files beside the real ones.
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if path.is_dir() {
            add(&path, paths)?;
        } else if path.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known))) {
            paths.push(path);
        }
    }
    Ok(())
}
