//! Writes what the macros read on the host: the bundles, the Rust code that names them, and libraries of CPU code.

mod code;
mod files;
mod handle;
mod instances;
mod kernels;

#[cfg(feature = "compiler")]
pub(super) use files::write_signatures;

use super::products::Products;
use super::{Result, package_folder, write};
use choir_abi::Kernel;
use choir_abi::instances::{CrateRecord, crate_id};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// `records` has what the device pass learnt of each crate, if there was one.
pub(super) fn write_all(folder: &Path, products: &Products, mut records: BTreeMap<u64, CrateRecord>) -> Result<()> {
    name_targets(products);
    products.files.iter().try_for_each(|file| files::write_handles(folder, file))?;
    kernels::write_lists(folder, &products.kernels, &products.tables)?;
    for instances in &products.instances {
        let id = crate_id(&package_folder()?.join(&instances.root));
        records.entry(id).or_default().table = instances::write_table(folder, id, instances, &products.tables)?;
    }
    records.iter().try_for_each(|(&id, record)| write(&CrateRecord::path(folder, id), record.to_string()))
}

/// Tells the program which targets it has code for, so that `Device::best` can pass over other GPUs.
fn name_targets(products: &Products) {
    let of_rust = products.rust_kernels().flat_map(|kernel| &kernel.bundle);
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
