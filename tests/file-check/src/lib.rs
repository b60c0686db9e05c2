//! Runs LLVM's FileCheck for tests, once for each kind of target.

use choir_abi::Target;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each target, and the FileCheck prefixes that apply to it.
pub const TARGETS: [(&str, &str); 10] = [
    ("x86-64", "CHECK,CPU"),
    ("sm_70", "CHECK,NV,SM70"),
    ("sm_80", "CHECK,NV,SM80"),
    ("sm_90a", "CHECK,NV,SM80,SM90A"),
    ("gfx90a", "CHECK,AMD,GFX9"),
    ("gfx942", "CHECK,AMD,GFX9"),
    ("gfx950", "CHECK,AMD,GFX9"),
    ("gfx10-3", "CHECK,AMD,GFX10"),
    ("gfx11", "CHECK,AMD,GFX11"),
    ("gfx12", "CHECK,AMD,GFX12"),
];

pub fn target(name: &str) -> Target {
    Target::all().find(|target| target.to_string() == name).expect("a target of that name")
}

/// One of the installed LLVM 22's programs.
pub fn tool(name: &str) -> Command {
    let bin = std::env::var_os("MLIR_SYS_220_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin"));
    Command::new(bin.unwrap_or_default().join(name))
}

pub fn file_check(checks: &Path, prefixes: &str, input: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let output = tool("FileCheck")
        .args([
            "--allow-unused-prefixes",
            "--check-prefixes",
            prefixes,
            "--dump-input=never",
            "--implicit-check-not",
            "@__{{nv|ockl|ocml}}_",
        ])
        .arg("--input-file")
        .args([file.path(), checks])
        .output()
        .expect("LLVM's FileCheck is installed");
    let errors: Vec<&str> = input.lines().filter(|line| line.starts_with("error: ")).collect();
    assert!(output.status.success(), "{prefixes}: {}\n{}", String::from_utf8_lossy(&output.stderr), errors.join("\n"));
}
