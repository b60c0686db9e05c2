//! Runs FileCheck on the lowering of each operation that a file under `tests/operations` labels.

use super::{PREFIX, lower};
use crate::file_check::{TARGETS, file_check, target};
use inkwell::values::AnyValue;
use inkwell::{context::Context, memory_buffer::MemoryBuffer, module::Module};
use std::path::Path;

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
