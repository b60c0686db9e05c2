//! A package's products as format 1 stored them. Its bundles have a version of their own, and its `words` lack the last.

use super::products::{Bundle, FileEntry, KernelFile, Products, RustKernel};
use choir_abi::mlir::InterfaceV1;
use serde::Deserialize;

#[derive(Deserialize)]
pub(super) struct ProductsV1 {
    kernels: Vec<RustKernel>,
    files: Vec<KernelFileV1>,
}

#[derive(Deserialize)]
struct KernelFileV1 {
    name: String,
    entries: Vec<FileEntryV1>,
    bundles: Vec<Bundle>,
}

#[derive(Deserialize)]
struct FileEntryV1 {
    spellings: Vec<String>,
    launches: Result<(InterfaceV1, Vec<usize>), String>,
}

impl From<ProductsV1> for Products {
    fn from(ProductsV1 { kernels, files }: ProductsV1) -> Self {
        let entry = |FileEntryV1 { spellings, launches }| FileEntry {
            spellings,
            launches: launches.map(|(interface, kernels)| (interface.into(), kernels)),
        };
        let file = |KernelFileV1 { name, entries, bundles }| KernelFile {
            name,
            entries: entries.into_iter().map(entry).collect(),
            bundles,
            weights: None,
        };
        Self { kernels, files: files.into_iter().map(file).collect(), ..Self::default() }
    }
}
