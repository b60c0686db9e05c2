//! The rustc of the device pass, and the linker that comes with it.

use crate::run::{Error, Result, at, variable};
use choir_compiler::{System, Tools};
use choir_llvm::Rustc;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

pub(super) struct Toolchain {
    pub rustc: PathBuf,
    pub tools: Tools,
}

impl Toolchain {
    pub fn find() -> Result<Self> {
        let rustc = Rustc::find().map_err(Error::Setup)?;
        println!("cargo::rerun-if-env-changed=CHOIR_LLD");
        // Only a build for AMD fails without it.
        let lld = rustc.linker().unwrap_or_else(|| "rust-lld".into());
        Ok(Self { rustc: rustc.program, tools: Tools { lld } })
    }

    /// The archives of the standard library's crates, for the program's target.
    pub fn standard_library(&self) -> Result<Vec<PathBuf>> {
        let mut rustc = Command::new(&self.rustc);
        let output = rustc.args(["--print=target-libdir", "--target", &variable("TARGET")?]).output();
        let printed = output.map_err(at(&self.rustc))?.stdout;
        let folder = PathBuf::from(String::from_utf8_lossy(&printed).trim_end());
        let files = fs::read_dir(&folder).map_err(at(&folder))?.flatten().map(|entry| entry.path());
        let mut archives: Vec<PathBuf> = files.filter(|it| it.extension().is_some_and(|it| it == "rlib")).collect();
        archives.sort();
        Ok(archives)
    }
}

/// The system that the program is for.
pub(super) fn target_system() -> Result<System> {
    Ok(System::named(&variable("CARGO_CFG_TARGET_OS")?, &variable("CARGO_CFG_TARGET_ENV").unwrap_or_default()))
}
