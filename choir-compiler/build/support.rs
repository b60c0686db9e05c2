//! Compiles `support/` and the `libm` crate into one module of bitcode, `$OUT_DIR/support.bc`, with the
//! rustc of the device pass.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Level 0 keeps `libm`'s functions apart, so that some can be swapped for instructions before anything is inlined.
const RUSTFLAGS: [&str; 6] = [
    "-Copt-level=0",
    "-Cdebug-assertions=off",
    "-Coverflow-checks=off",
    "-Cdebuginfo=0",
    "-Cpanic=abort",
    "--cap-lints=allow",
];

const MANIFEST: &str = r#"
[workspace]

[package]
name = "choir_support"
edition = "2024"

[dependencies]
libm = { version = "0.2.16", default-features = false }

[profile.support]
inherits = "release"
lto = "fat"
codegen-units = 1

[lib]
crate-type = ["staticlib"]
"#;

pub fn build() {
    println!("cargo::rerun-if-changed=support");
    println!("cargo::rerun-if-env-changed=CHOIR_RUSTC");
    let out = PathBuf::from(variable("OUT_DIR"));
    let raw = compile(Path::new(&variable("CARGO_MANIFEST_DIR")), &out.join("support"));
    crate::support_bitcode::finish(&raw, &out);
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

/// The manifest is generated because `cargo package` leaves out a folder that has one. The build is offline: `libm`
/// is among this crate's build dependencies, so cargo has fetched it.
fn compile(package: &Path, work: &Path) -> PathBuf {
    let source = package.join("support/lib.rs").display().to_string();
    let manifest = format!("{MANIFEST}path = \"{}\"\n", source.replace('\\', "\\\\").replace('"', "\\\""));
    // Cargo would call an earlier build fresh, and rustc would not run to write the bitcode.
    let _ = fs::remove_dir_all(work);
    fs::create_dir_all(work).expect("OUT_DIR is writable");
    fs::write(work.join("Cargo.toml"), manifest).expect("OUT_DIR is writable");

    let watch = work.join("watch.rs");
    fs::write(&watch, choir_abi::check::WATCH_SOURCE).expect("OUT_DIR is writable");

    let raw = work.join("raw.bc");
    let mut cargo = Command::new(variable("CARGO"));
    let leaks = ["CARGO_FEATURE_", "CARGO_CFG_", "CARGO_PROFILE_", "DEP_"];
    for (name, _) in env::vars_os() {
        if leaks.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            cargo.env_remove(name);
        }
    }
    // The user's source replacement is found from the working directory, so that must be inside their project.
    let vendored = package.join(".cargo-checksum.json").exists();
    cargo
        .current_dir(if vendored { package } else { work })
        .env("CARGO_ENCODED_RUSTFLAGS", RUSTFLAGS.join("\x1f"))
        .env("CARGO_TARGET_DIR", work.join("target"))
        .env("CARGO_BUILD_BUILD_DIR", work.join("target"))
        .env("CARGO_RESOLVER_LOCKFILE_PATH", work.join("Cargo.lock"))
        .env("CARGO_BUILD_WARNINGS", "warn")
        .env("RUSTC", choir_llvm::Rustc::find().expect("its LLVM is linked").program)
        .env("CHOIR_WATCH", watch)
        .env("CARGO_INCREMENTAL", "0")
        .env("RUSTC_WRAPPER", "")
        .env("RUSTC_WORKSPACE_WRAPPER", "")
        .args(["rustc", "--quiet", "--offline", "--profile=support", "--target", &variable("HOST")])
        .arg("--manifest-path")
        .arg(work.join("Cargo.toml"))
        .args(["--", &format!("--emit=llvm-bc={}", raw.display())]);
    let status = cargo.status().expect("cargo can be started");
    assert!(status.success(), "choir's device support library did not compile; cargo's reasons are above");
    raw
}
