//! Runs the build script again: if its kernels lack the features of this build's dependencies, for a crate that is newer
//! than its last run, and for a crate's tests.
//!
//! `choir-build/src/run/compiler/recheck.rs` has the other half, and writes these files:
//!
//! | file | content |
//! | --- | --- |
//! | `command` | cargo's folder and its command line. It is absent if no feature can matter |
//! | `script` | the build script's path, and then the name and the value of each of its variables, with NULs between. It is absent if the kernels are prebuilt |
//! | `unchanged` | nothing: a second run found that the first one's kernels serve |

use super::rustc::Rustc;
use choir_abi::instances::CrateRecord;
use choir_cargo::Cargo;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs, io};

/// What cargo sets for rustc, and would mislead the build script's own cargo.
const RUSTCS_OWN: [&str; 3] = ["CARGO_MAKEFLAGS", "CARGO_PRIMARY_PACKAGE", "CARGO_BIN_NAME"];

/// The folder with this crate's kernels. `first` is the one that the build script filled.
pub fn folder(first: &Path, rustc: &Rustc) -> Result<PathBuf, String> {
    static FOLDER: OnceLock<Result<PathBuf, String>> = OnceLock::new();

    let check = || {
        if is_unknown(first, rustc) {
            let cargo = Cargo::building(first).map_or(0, |cargo| cargo.process);
            return run_script(first, rustc, cargo, false).map_err(|why| format!("cannot compile the kernels: {why}"));
        }
        let command = fs::read_to_string(first.join("command")).ok();
        match command.and_then(|command| Cargo::building(first).filter(|cargo| cargo.command() != command)) {
            Some(cargo) => run_script(first, rustc, cargo.process, false)
                .map_err(|why| format!("cannot compile the kernels with the features of this build: {why}")),
            None => Ok(first.to_owned()),
        }
    };
    FOLDER.get_or_init(check).clone()
}

/// Cargo does not run a build script again when the package gains a test, an example or a binary.
fn is_unknown(first: &Path, rustc: &Rustc) -> bool {
    // A cargo that another package's test starts inherits that one's folder, which is under `build/PACKAGE-HASH`.
    let package = env::var_os("CARGO_PKG_NAME").unwrap_or_default();
    let is_own = first.iter().any(|name| name.as_encoded_bytes().starts_with(package.as_encoded_bytes()));
    is_own && first.join("script").exists() && !CrateRecord::path(first, rustc.crate_id).exists()
}

/// The folder with what this crate has only as a test. `None` if the package has no compiler.
pub fn tests_folder(first: &Path, rustc: &Rustc) -> Option<Result<PathBuf, String>> {
    static FOLDER: OnceLock<Result<PathBuf, String>> = OnceLock::new();

    let run = || {
        let cargo = Cargo::building(first).map_or(0, |cargo| cargo.process);
        run_script(first, rustc, cargo, true).map_err(|why| format!("cannot compile the tests' kernels: {why}"))
    };
    first.join("script").exists().then(|| FOLDER.get_or_init(run).clone())
}

fn run_script(first: &Path, rustc: &Rustc, cargo: u32, is_for_tests: bool) -> io::Result<PathBuf> {
    let run = BuildHasherDefault::<DefaultHasher>::new().hash_one((&rustc.unit, is_for_tests));
    let out = first.with_file_name(format!("{run:016x}"));
    fs::create_dir_all(&out)?;

    let script = fs::read_to_string(first.join("script"))?;
    let words: Vec<&str> = script.split('\0').collect();
    let mut script = Command::new(words[0]);
    script.envs(words[1..].as_chunks().0.iter().map(|&[name, value]| (name, value)));
    script.env("OUT_DIR", &out).env("CHOIR_RECHECK", format!("{cargo} {} {}", rustc.crate_id, u8::from(is_for_tests)));
    for name in RUSTCS_OWN {
        script.env_remove(name);
    }
    let output = script.current_dir(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).output()?;
    if !output.status.success() {
        let printed = String::from_utf8_lossy(&output.stdout);
        let errors = printed.lines().filter_map(|line| line.strip_prefix("cargo::error="));
        let log = String::from_utf8_lossy(&output.stderr);
        return Err(io::Error::other(errors.chain(log.lines()).collect::<Vec<_>>().join("\n")));
    }
    let second = out.join("choir/kernels");
    Ok(if second.join("unchanged").exists() { first.to_owned() } else { second })
}
