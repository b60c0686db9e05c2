//! Lets the examples in the documentation declare kernels, which nothing compiles.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let folder = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=CHOIR_KERNELS={}", folder.display());
    fs::write(folder.join("skipped"), "")
}
