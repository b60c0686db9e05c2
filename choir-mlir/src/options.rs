//! What a user can add to the compilation of an MLIR file.

use super::Pipeline;
use crate::ir::Op;
use choir_compiler::{Error, Result};
use std::path::PathBuf;
use std::sync::Arc;

/// A pass from the text of a module to the text of a module.
pub type TextPass = Arc<dyn Fn(&str) -> Result<String, String> + Send + Sync>;

#[derive(Clone)]
pub enum UserPass {
    Pipeline(Pipeline),
    Function(String, TextPass),
}

#[derive(Clone, Default)]
pub struct Options {
    /// They run in order on the parsed file, before any of ours.
    pub passes: Vec<UserPass>,
    /// A folder for the IR of each stage.
    pub keep: Option<PathBuf>,
    pub air: AirOptions,
    /// Ends each symbol of the file's CPU code, which shares a program's one table of symbols.
    pub cpu_suffix: String,
    /// Rust's name for the architecture whose CPU simulates a design's cores, unless it is this process's.
    pub host_arch: Option<String>,
    pub host_system: choir_compiler::System,
    /// Peano's folder, which has `bin`.
    pub peano: Option<PathBuf>,
    pub sequence: SequenceValues,
    /// Whether the CPU's code is for the checker.
    pub check: Option<choir_abi::check::Mode>,
}

/// What the scalar arguments of one of a design's runtime sequences are.
#[derive(Clone, Default)]
pub struct SequenceValues {
    /// Its name, unless it is the file's default.
    pub name: Option<String>,
    pub values: Vec<i64>,
}

/// The variable that names Peano's folder, as it does for mlir-aie.
pub const PEANO: &str = "PEANO_INSTALL_DIR";

/// The bytes in each rank's symmetric heap, unless told.
pub const DEFAULT_HEAP_SIZE: u64 = 256 << 20;

/// For files in the `air` dialect.
#[derive(Clone, Copy, Default)]
pub struct AirOptions {
    /// The threads of each herd element. Without it, a launch whose herds speak of lanes has 64, and any other has 1.
    pub wave_size: Option<u32>,
    pub heap_size: Option<u64>,
}

impl Options {
    /// Writes one stage's file, if stages are kept.
    pub fn keep<T: AsRef<[u8]>>(&self, name: &str, contents: impl FnOnce() -> Result<T>) -> Result<()> {
        let Some(folder) = &self.keep else { return Ok(()) };
        let (path, contents) = (folder.join(name), contents()?);
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, contents));
        written.map_err(|error| Error::Toolchain(format!("cannot write {}: {error}", path.display())))
    }

    pub(crate) fn keep_module(&self, stage: &str, module: Op<'_>) -> Result<()> {
        self.keep(&format!("{stage}.mlir"), || module.to_text())
    }
}
