//! `choir opt` and `choir translate`.

use crate::support::choir;

const FOLDABLE: &str = "func.func @f() -> i32 {
  %a = arith.constant 2 : i32
  %b = arith.addi %a, %a : i32
  return %b : i32
}";
const LOOP: &str = "func.func @f(%m: memref<64xf32>, %v: f32) {
  affine.for %i = 0 to 64 { affine.store %v, %m[%i] : memref<64xf32> }
  return
}";

#[test]
fn passes_are_named_as_for_mlir_opt() {
    let lines = [
        "opt --canonicalize",
        "opt - -canonicalize -o -",
        "opt -canonicalize=max-iterations=3",
        "opt --pass-pipeline=builtin.module(func.func(canonicalize{top-down=false}),cse)",
        "opt -pass-pipeline builtin.module(choir-map-to-grid,canonicalize)",
    ];
    for line in lines {
        assert!(choir(line, FOLDABLE).ok().contains("arith.constant 4 : i32"), "{line}");
    }
    assert!(choir("opt", FOLDABLE).ok().contains("arith.addi"));
}

#[test]
fn flags_nest_and_run_in_order() {
    assert!(choir("opt --affine-loop-tile=tile-size=16 --lower-affine", LOOP).ok().contains("arith.constant 16"));
    assert!(!choir("opt --lower-affine --affine-loop-tile=tile-size=16", LOOP).ok().contains("arith.constant 16"));
    assert!(choir("opt --affine-parallelize --choir-map-to-grid", LOOP).ok().contains("gpu.launch"));
}

#[test]
fn wrong_requests_are_refused() {
    choir("opt --canonicalise", FOLDABLE).fails(&["no pass or option `canonicalise`"]);
    choir("opt --canonicalize=speed=9", FOLDABLE).fails(&["no such option speed"]);
    choir("opt --choir-lower-gpu=chip=sm_80", FOLDABLE).fails(&["no option `chip`", "it takes target"]);
    choir("opt --pass-pipeline=builtin.module(cse", FOLDABLE).fails(&["malformed"]);
    choir("translate", FOLDABLE).fails(&["--mlir-to-llvmir"]);
    assert_eq!(choir("compile", "").code, Some(2));
}

#[test]
fn split_parts_keep_their_lines_and_fail_alone() {
    let run = choir(
        "opt --split-input-file",
        format!("{FOLDABLE}\n// -----\nfunc.func @g() {{ oops }}\n// ----- again\n{FOLDABLE}"),
    );
    run.fails(&["<stdin>:7:18", "7 | func.func @g() { oops }"]);
    assert_eq!(run.text().matches("func.func @f").count(), 2);
}

#[test]
fn diagnostics_are_verified() {
    let file = |comment: &str| {
        format!(
            "// expected-note@+1 {{{{prior use}}}}\nfunc.func @f(%a: i32) {{\n{comment}\n%b = arith.addf %a, %a : f32\nreturn }}"
        )
    };
    let verify = |comment| choir("opt --verify-diagnostics --split-input-file", file(comment));
    verify("// expected-error@below {{expects different type}}").ok();
    verify("// expected-error-re @+1 {{'{{f[0-9]+}}' vs 'i32'}}").ok();
    verify("// expected-error {{expects different type}}").fails(&["unexpected error", "was not produced"]);
    verify("// expected-warning@+1 {{expects different type}}").fails(&["unexpected error"]);
}

#[test]
fn the_llvm_dialect_is_translated() {
    let lowered = choir("opt --convert-to-llvm", FOLDABLE).ok();
    assert!(choir("translate -mlir-to-llvmir", lowered).ok().contains("define i32 @f()"));
    choir("translate --mlir-to-llvmir", FOLDABLE).fails(&["<stdin>:1:1"]);
}
