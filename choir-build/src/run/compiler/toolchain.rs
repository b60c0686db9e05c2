//! The rustc of the device pass, and the linker that comes with it.

use crate::run::{Error, Result, setting, variable};
use choir_compiler::Tools;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The major version of the LLVM that choir links. It cannot be relied on to read a later one's bitcode.
const LLVM: u32 = 22;

pub(super) struct Toolchain {
    pub rustc: PathBuf,
    pub tools: Tools,
}

impl Toolchain {
    pub fn find() -> Result<Self> {
        let rustc = PathBuf::from(setting("CHOIR_RUSTC").map_or_else(|| variable("RUSTC"), Ok)?);
        let version = ask(&rustc, "-vV")?;
        let llvm = version
            .lines()
            .find_map(|line| line.strip_prefix("LLVM version: ")?.split('.').next()?.parse::<u32>().ok());
        if let Some(newer) = llvm.filter(|&major| major > LLVM) {
            return Err(Error::Setup(format!(
                "`{}` uses LLVM {newer}, and choir reads the bitcode of LLVM {LLVM} and earlier\n\
                 help: run `rustup toolchain install 1.95`, and set CHOIR_RUSTC to `rustup which --toolchain 1.95 rustc`",
                rustc.display()
            )));
        }
        let lld = match setting("CHOIR_LLD") {
            Some(lld) => PathBuf::from(lld),
            None => Path::new(ask(&rustc, "--print=sysroot")?.trim_end())
                .join(format!("lib/rustlib/{}/bin/rust-lld", variable("HOST")?)),
        };
        Ok(Self { rustc, tools: Tools { lld } })
    }
}

fn ask(rustc: &Path, question: &str) -> Result<String> {
    let output = Command::new(rustc).arg(question).output();
    let output = output.map_err(|error| Error::Setup(format!("cannot run `{}`: {error}", rustc.display())))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
