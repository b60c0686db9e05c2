//! What a package's kernels come to, whether the compiler made them just now or they were prebuilt.
//!
//! Prebuilt files hold these types, so a change to them needs a new format version.

use choir_abi::mlir::Interface;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Products {
    pub kernels: Vec<RustKernel>,
    pub files: Vec<KernelFile>,
    pub tables: Vec<TableFile>,
    pub instances: Vec<CrateInstances>,
}

impl Products {
    pub fn rust_kernels(&self) -> impl Iterator<Item = &RustKernel> {
        self.kernels.iter().chain(self.instances.iter().flat_map(|it| &it.kernels))
    }
}

/// The instances that one crate launches, of kernels that do not list theirs.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CrateInstances {
    /// The crate's first file, by its path in the package.
    pub root: String,
    pub kernels: Vec<RustKernel>,
    /// The fields of each [`choir_abi::instances::ClosurePlace`] that the device pass saw.
    pub closures: Vec<(u32, u32, u64)>,
    /// Whether the crate calls a macro, which can link these.
    pub has_macros: bool,
    /// Why the device pass did not compile, or nothing.
    pub failure: String,
}

/// The object file of a [`choir_abi::Table`].
#[derive(Serialize, Deserialize)]
pub(super) struct TableFile {
    pub symbol: String,
    pub object: ByteBuf,
}

/// A [`choir_abi::Kernel`] in its stored form, with its CPU objects inside.
pub(super) type Bundle = ByteBuf;

/// One instance of a `#[kernel]`.
#[derive(Serialize, Deserialize)]
pub(super) struct RustKernel {
    /// The function's name.
    pub name: String,
    /// How the macro finds it among those of that name.
    pub key: String,
    /// The device's layouts, which the host compares with its own.
    pub words: Vec<u64>,
    pub bundle: Result<Bundle, Refusal>,
    /// The crate that has it, if it was compiled just now.
    #[serde(skip)]
    pub crate_id: Option<u64>,
}

/// Why a kernel cannot be compiled. With no file, the line is that of its attribute.
#[derive(Serialize, Deserialize)]
pub(super) struct Refusal {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub message: String,
}

/// A file under `kernels/`.
#[derive(Serialize, Deserialize)]
pub(super) struct KernelFile {
    /// Its path in the package.
    pub name: String,
    pub entries: Vec<FileEntry>,
    pub bundles: Vec<Bundle>,
    pub weights: Option<Weights>,
}

/// The constants of a file's functions, as one symbol of so many bytes.
#[derive(Serialize, Deserialize)]
pub(super) struct Weights {
    pub file: TableFile,
    pub size: u64,
}

/// What `include_kernel!` can name in a file.
#[derive(Serialize, Deserialize)]
pub(super) struct FileEntry {
    pub spellings: Vec<String>,
    /// Its signature and the index of each launch's bundle, or why it cannot be launched.
    pub launches: Result<(Interface, Vec<usize>), String>,
}
