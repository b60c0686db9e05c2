//! The device support library: math functions, and the few routines that LLVM expects of a C library.
//!
//! It defines `__choir_math_NAME` for C's and compiler-rt's names, `__choir_fast_NAME` where there is an approximate
//! form, `memcmp`, `bcmp`, and the barriers across blocks. It leaves undefined only LLVM's intrinsics and device
//! operations. A function that is marked `noinline` is a long, rare path. The source is in `support/`.

use crate::ir::Module;
use crate::{Error, Result};

const BITCODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/support.bc"));

/// Adds what `module` needs of the library.
pub(crate) fn link_needed(module: &Module<'_>) -> Result<()> {
    link_needed_of(module, BITCODE)
}

/// rustc's LLVM wrote the bitcode. It is later than the one that reads it only where that is MLIR's.
fn link_needed_of(module: &Module<'_>, bitcode: &[u8]) -> Result<()> {
    module.check()?;
    module.link_needed(bitcode).map_err(|error| {
        let (Error::Toolchain(cause) | Error::Internal(cause)) = &error else { return error };
        let version = crate::ir::llvm_version();
        Error::Toolchain(format!(
            "LLVM {version} cannot read choir's math library, as the rustc that built choir wrote it: {cause}\n\
             help: build again with CHOIR_RUSTC set to a rustc that has LLVM {version}, as `rustc -vV` tells"
        ))
    })
}

/// Whether the library defines `name`.
pub(crate) fn defines(name: &str) -> bool {
    include_str!(concat!(env!("OUT_DIR"), "/support.names")).lines().any(|defined| defined == name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Context;

    /// It shows something when a later LLVM wrote the library: `scripts/check-toolchains llvm-23`.
    #[test]
    fn llvm_22_reads_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, BITCODE).unwrap();
        let output = choir_file_check::tool("opt").args(["-passes=verify", "-S"]).arg(file.path()).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "");
        // An intrinsic that LLVM does not know gets none of its own attributes, and cannot be compiled.
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(text.contains("@__choir_math_sinf(") && !text.contains("Unknown intrinsic"), "{text}");
    }

    #[test]
    fn an_unreadable_library_names_the_mend() {
        let error = link_needed_of(&Module::new(&Context::create()), &BITCODE[..64]).unwrap_err();
        assert!(matches!(&error, Error::Toolchain(text) if text.contains("build again with CHOIR_RUSTC")), "{error}");
    }
}
