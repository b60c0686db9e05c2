//! The one way from a file of kernels to its bundles, for build scripts and for the command.

#[cfg(feature = "aie")]
use crate::aie::DesignFile;
#[cfg(feature = "pto")]
use crate::ascend::AscendFile;
use crate::export::Exports;
use crate::gpu::bundle::{Bundled, Codegen};
use crate::gpu::file::GpuFile;
use crate::prepare::with_module;
use crate::{Options, Source};
use choir_compiler::{Error, Result};
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    /// Kernels for GPUs and the CPU, in `gpu`, `linalg`, `air` and the like.
    Gpu,
    /// A file with an `aie.device`.
    #[cfg(feature = "aie")]
    Design,
    /// A `.pto` file. The generation overrides its own.
    #[cfg(feature = "pto")]
    Ascend(Option<choir_abi::ascend::Generation>),
}

#[allow(clippy::large_enum_variant, reason = "there is one for each file")]
pub enum LoadedFile {
    Gpu(GpuFile),
    #[cfg(feature = "aie")]
    Design(DesignFile),
    #[cfg(feature = "pto")]
    Ascend(AscendFile),
}

pub enum LoadError {
    /// This feature is off. How to turn it on is for the caller to say.
    NeedsFeature(&'static str),
    Failed(Error),
}

/// Reads a file as the kind that a target or a device wants, or else as the kind that its name and contents show.
pub fn load(source: &Source, options: &Options, wanted: Option<FileKind>) -> Result<LoadedFile, LoadError> {
    let is_pto = Path::new(source.name()).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pto"));
    if cfg!(not(feature = "pto")) && is_pto {
        return Err(LoadError::NeedsFeature("pto"));
    }
    if cfg!(not(feature = "aie")) && !is_pto && source.mentions("aie.device(") {
        return Err(LoadError::NeedsFeature("aie"));
    }
    let loaded = with_module(source, options, |root| {
        let kind = match wanted {
            Some(kind) => kind,
            #[cfg(feature = "pto")]
            None if is_pto => FileKind::Ascend(None),
            #[cfg(feature = "aie")]
            None if DesignFile::is_in(root) => FileKind::Design,
            None => FileKind::Gpu,
        };
        match kind {
            FileKind::Gpu => GpuFile::new(source, root, options).map(LoadedFile::Gpu),
            #[cfg(feature = "aie")]
            FileKind::Design => DesignFile::new(source, root, options).map(LoadedFile::Design),
            #[cfg(feature = "pto")]
            FileKind::Ascend(generation) => AscendFile::new(root, options, generation).map(LoadedFile::Ascend),
        }
    });
    loaded.map_err(LoadError::Failed)
}

impl LoadedFile {
    pub fn exports(&self) -> &Exports {
        match self {
            Self::Gpu(file) => &file.exports,
            #[cfg(feature = "aie")]
            Self::Design(file) => &file.exports,
            #[cfg(feature = "pto")]
            Self::Ascend(file) => &file.exports,
        }
    }

    /// The constants that its functions' plans point into.
    pub fn weights(&self) -> &[u8] {
        match self {
            Self::Gpu(file) => &file.weights,
            #[cfg(feature = "aie")]
            Self::Design(_) => &[],
            #[cfg(feature = "pto")]
            Self::Ascend(_) => &[],
        }
    }

    /// What the runtime loads for the kernel of this number. A file for an NPU names its own device, so `codegen` has
    /// no bearing on it.
    pub fn bundle(&self, kernel: usize, options: &Options, codegen: &Codegen<'_>) -> Result<Bundled> {
        match self {
            Self::Gpu(file) => codegen.bundle(&file.kernels[kernel], options),
            #[cfg(feature = "aie")]
            Self::Design(file) => Ok(Bundled { bytes: file.bundle(kernel), left_out: file.left_out(kernel) }),
            #[cfg(feature = "pto")]
            Self::Ascend(file) => Ok(Bundled { bytes: file.bundle(kernel), left_out: None }),
        }
    }
}
