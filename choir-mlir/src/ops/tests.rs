//! Holds the catalogue that `choir-compiler` ships against the definitions here.

use super::{catalogue, wide_operations};
use choir_abi::Target;
use choir_compiler::ir::{Context, Module};
use choir_compiler::operations::{Catalogue, Part};
use std::collections::BTreeSet;

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../choir-compiler/src/operations/catalogue.bin");

/// As text, since bitcode also names the release of LLVM that wrote it.
fn contents(catalogue: &Catalogue) -> Vec<(&[Target], &BTreeSet<String>, String)> {
    let text = |bitcode| Module::parse(&Context::create(), bitcode).unwrap().inner.to_string();
    catalogue.parts.iter().map(|part| (&part.targets[..], &part.symbols, text(part.bitcode().unwrap()))).collect()
}

#[test]
fn the_shipped_catalogue_is_up_to_date_and_small() {
    let fresh = catalogue().unwrap();
    let bytes = fresh.to_bytes();
    assert!(bytes.len() < 500_000, "the catalogue takes {} bytes", bytes.len());
    if std::env::var_os("CHOIR_WRITE_OPERATIONS").is_some() {
        return std::fs::write(FILE, bytes).unwrap();
    }
    let shipped = Catalogue::shipped();
    let is_current = shipped.requirements == fresh.requirements && contents(shipped) == contents(&fresh);
    assert!(is_current, "the device operations have changed: run `./x operations`");
}

#[test]
fn the_shipped_catalogue_of_wide_warps_is_up_to_date() {
    let fresh = wide_operations().unwrap();
    if std::env::var_os("CHOIR_WRITE_OPERATIONS").is_some() {
        return std::fs::write(FILE.replace("catalogue.bin", "wide.bin"), fresh.to_bytes()).unwrap();
    }
    let text = |part: &Part| Module::parse(&Context::create(), part.bitcode().unwrap()).unwrap().inner.to_string();
    assert!(text(Part::shipped_wide()) == text(&fresh), "the device operations have changed: run `./x operations`");
}
