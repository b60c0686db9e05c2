//! `.pto` files: kernels for Ascend NPUs. After the passes, each becomes a [`choir_abi::ascend::Program`], which the
//! runtime's model interprets and the C++ writer prints.

mod buffers;
mod chip;
mod cpp;
mod extract;
mod file;
mod modes;
mod passes;
mod signature;
mod syntax;
mod tile_ops;

pub use file::AscendFile;
pub(crate) use passes::PASSES;

use super::Translation;

struct AscendKernel {
    interface: choir_abi::mlir::Interface,
    program: choir_abi::ascend::Program,
    sites: Vec<choir_abi::Site>,
    /// Whether it has a `pto.set_ffts` of its own.
    sets_signals: bool,
}

pub(crate) const TO_CPP: Translation = Translation {
    name: "pto-to-cpp",
    summary: "The kernels of a .pto file, as C++ for Ascend's compiler",
    options: &[],
    run: |module, _| Ok(AscendFile::new(module, &super::Options::default(), None)?.to_cpp(None)?.into_bytes()),
};
