//! Writes what the macros read on the host: the bundles, the Rust code that names them, and libraries of CPU code.

mod code;
mod files;
mod handle;
mod kernels;

#[cfg(feature = "compiler")]
pub(super) use files::write_signatures;

use super::Result;
use super::products::Products;
use choir_abi::Kernel;
use std::collections::BTreeSet;
use std::path::Path;

pub(super) fn write_all(folder: &Path, products: &Products) -> Result<()> {
    name_targets(products);
    products.files.iter().try_for_each(|file| files::write_handles(folder, file))?;
    kernels::write_lists(folder, &products.kernels, &products.tables)
}

/// Tells the program which targets it has code for, so that `Device::best` can pass over other GPUs.
fn name_targets(products: &Products) {
    let of_rust = products.kernels.iter().flat_map(|kernel| &kernel.bundle);
    let bundles = of_rust.chain(products.files.iter().flat_map(|file| &file.bundles));
    let codes = bundles.flat_map(|bundle| Kernel::from_bundle(bundle)).flat_map(|kernel| kernel.code);
    let targets: BTreeSet<String> = codes.map(|code| code.target.to_string()).collect();
    if !targets.is_empty() {
        println!("cargo::rustc-env=CHOIR_BUILT_FOR={}", Vec::from_iter(targets).join(","));
    }
}

/// Where a file's handles go.
pub(super) fn folder_of(folder: &Path, file: &str) -> std::path::PathBuf {
    folder.join("mlir").join(file)
}
