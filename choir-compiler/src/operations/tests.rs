//! Runs FileCheck on the lowering of each operation that a file under `tests/operations` labels.

use crate::Error;
use crate::backend::Machine;
use crate::ir::{Context, Module};
use crate::symbols::OP;
use choir_file_check::{TARGETS, file_check, target};
use inkwell::values::AnyValue;
use std::path::Path;

/// Checks each labelled operation's LLVM IR, or else the reason for which the target lacks it.
fn check(file: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/operations").join(file);
    let checks = std::fs::read_to_string(&path).unwrap();
    let labels = checks.lines().filter_map(|line| line.strip_prefix("CHECK-LABEL: == ")?.strip_suffix(" =="));
    for (name, prefixes) in TARGETS {
        let section = |label: &str| {
            let (context, symbol) = (Context::create(), format!("{OP}{label}"));
            if let Err(reason) = super::check(&symbol, target(name), |reason| Error::kernel(reason, "", Vec::new())) {
                return format!("== {label} ==\nerror: {reason}\n");
            }
            let module = Module::new(&context);
            Machine::new(target(name), 0).unwrap().adopt(&module);
            module.add_function(&symbol, module.void().function(&[]));
            super::define(&module, target(name), false, &[symbol.clone()].into()).unwrap();
            module.verify().unwrap();
            format!("== {label} ==\n{}\n", module.inner.get_function(&symbol).unwrap().print_to_string().to_string())
        };
        file_check(&path, prefixes, &labels.clone().map(section).collect::<String>());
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

#[test]
fn this_llvm_upgrades_the_whole_catalogue() {
    for part in &super::Catalogue::shipped().parts {
        let context = Context::create();
        let module = Module::parse(&context, part.bitcode().unwrap()).unwrap();
        module.verify().unwrap();
        for function in module.declarations().into_iter().filter(|it| it.name().starts_with("llvm.")) {
            assert!(function.is_intrinsic(), "{}", function.name());
        }
    }
}
