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
use choir_abi::instances::{CrateRecord, Purpose};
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
    static HAS_NEW_COMMAND: OnceLock<bool> = OnceLock::new();

    let has_new_command = || {
        let command = fs::read_to_string(first.join("command"));
        command.is_ok_and(|command| Cargo::building(first).is_some_and(|cargo| cargo.command() != command))
    };
    let purpose = if is_unknown(first, rustc) {
        Some(Purpose::Crate)
    } else {
        HAS_NEW_COMMAND.get_or_init(has_new_command).then_some(Purpose::Features)
    };
    purpose.and_then(|purpose| run_once(first, rustc, purpose)).unwrap_or_else(|| Ok(first.to_owned()))
}

/// Cargo does not run a build script again when the package gains a test, an example or a binary.
fn is_unknown(first: &Path, rustc: &Rustc) -> bool {
    // A cargo that another package's test starts inherits that one's folder, which is under `build/PACKAGE-HASH`.
    let package = env::var_os("CARGO_PKG_NAME").unwrap_or_default();
    let is_own = first.iter().any(|name| name.as_encoded_bytes().starts_with(package.as_encoded_bytes()));
    // A documentation test has no unit.
    is_own && !rustc.unit.is_empty() && !CrateRecord::path(first, rustc.crate_id).exists()
}

/// The folder that a second run fills. `None` if the package has no compiler.
pub fn run_once(first: &Path, rustc: &Rustc, purpose: Purpose) -> Option<Result<PathBuf, String>> {
    static FOLDERS: [OnceLock<Result<PathBuf, String>>; Purpose::ALL.len()] = [const { OnceLock::new() }; _];

    let what = match purpose {
        Purpose::Features => "the kernels with the features of this build",
        Purpose::Crate => "this crate's kernels",
        Purpose::Tests => "the tests' kernels",
    };
    let run = || run_script(first, rustc, purpose).map_err(|why| format!("cannot compile {what}: {why}"));
    first.join("script").exists().then(|| FOLDERS[purpose as usize].get_or_init(run).clone())
}

fn run_script(first: &Path, rustc: &Rustc, purpose: Purpose) -> io::Result<PathBuf> {
    let cargo = Cargo::building(first).map_or(0, |cargo| cargo.process);
    let run = BuildHasherDefault::<DefaultHasher>::new().hash_one((&rustc.unit, purpose));
    let out = first.with_file_name(format!("{run:016x}"));
    fs::create_dir_all(&out)?;

    let script = fs::read_to_string(first.join("script"))?;
    let words: Vec<&str> = script.split('\0').collect();
    let mut script = Command::new(words[0]);
    script.envs(words[1..].as_chunks().0.iter().map(|&[name, value]| (name, value)));
    script.env("OUT_DIR", &out).env("CHOIR_RECHECK", format!("{cargo} {} {}", rustc.crate_id, purpose as u8));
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
