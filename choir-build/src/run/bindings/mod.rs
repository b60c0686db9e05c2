//! Writes what the macros read on the host: the bundles, the Rust code that names them, and libraries of CPU code.

mod code;
mod files;
mod handle;
mod kernels;

#[cfg(feature = "compiler")]
pub(super) use files::write_signatures;

use super::Result;
use super::products::Products;
use std::path::Path;

pub(super) fn write_all(folder: &Path, products: &Products) -> Result<()> {
    products.files.iter().try_for_each(|file| files::write_handles(folder, file))?;
    kernels::write_lists(folder, &products.kernels)
}

/// Where a file's handles go.
pub(super) fn folder_of(folder: &Path, file: &str) -> std::path::PathBuf {
    folder.join("mlir").join(file)
}
