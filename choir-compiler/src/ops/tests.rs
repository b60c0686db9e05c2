//! Runs FileCheck on the lowering of each operation that a file under `tests/operations` labels.

use super::{PREFIX, lower};
use choir_abi::Target;
use inkwell::values::AnyValue;
use inkwell::{context::Context, memory_buffer::MemoryBuffer, module::Module};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each target, and the FileCheck prefixes that apply to it.
const TARGETS: [(&str, &str); 8] = [
    ("x86-64", "CHECK,CPU"),
    ("sm_70", "CHECK,NV,SM70"),
    ("sm_80", "CHECK,NV,SM80"),
    ("sm_90a", "CHECK,NV,SM80,SM90A"),
    ("gfx90a", "CHECK,AMD,GFX9"),
    ("gfx942", "CHECK,AMD,GFX9"),
    ("gfx11", "CHECK,AMD,GFX11"),
    ("gfx12", "CHECK,AMD,GFX12"),
];

pub(crate) fn target(name: &str) -> Target {
    Target::all().find(|target| target.to_string() == name).expect("a target of that name")
}

fn file_check(checks: &Path, prefixes: &str, input: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let bin = std::env::var_os("MLIR_SYS_220_PREFIX").map(|prefix| PathBuf::from(prefix).join("bin"));
    let output = Command::new(bin.unwrap_or_default().join("FileCheck"))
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
    assert!(output.status.success(), "{prefixes}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Checks each labelled operation's LLVM IR, or else the reason for which the target lacks it.
fn check(file: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/operations").join(file);
    let checks = std::fs::read_to_string(&path).unwrap();
    let labels = checks.lines().filter_map(|line| line.strip_prefix("CHECK-LABEL: == ")?.strip_suffix(" =="));
    let symbols: Vec<String> = labels.map(|name| format!("{PREFIX}{name}")).collect();
    for (name, prefixes) in TARGETS {
        let lowered = lower(target(name), &symbols).unwrap_or_else(|error| panic!("{name}: {error}"));
        let context = Context::create();
        let buffer = MemoryBuffer::create_from_memory_range(&lowered.bitcode, name);
        let module = Module::parse_bitcode_from_buffer(&buffer, &context).unwrap();
        module.verify().unwrap();
        let section = |symbol: &String| {
            let text = match lowered.unsupported.iter().find(|(unsupported, _)| unsupported == symbol) {
                Some((_, reason)) => format!("error: {reason}"),
                None => module.get_function(symbol).unwrap().print_to_string().to_string(),
            };
            format!("== {} ==\n{text}\n", &symbol[PREFIX.len()..])
        };
        file_check(&path, prefixes, &symbols.iter().map(section).collect::<String>());
    }
}

#[test]
fn grid() {
    check("grid.check");
}

#[test]
fn atomics() {
    check("atomics.check");
}

#[test]
fn numbers() {
    check("numbers.check");
}

#[test]
fn inline_ptx() {
    check("inline_ptx.check");
}

#[test]
fn warp() {
    check("warp.check");
}

#[test]
fn copies() {
    check("copies.check");
}

#[test]
fn matrix() {
    check("matrix.check");
}

#[test]
fn hopper() {
    check("hopper.check");
}
