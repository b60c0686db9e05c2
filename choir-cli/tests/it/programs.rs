//! `choir run` on programs with a `@main`.

use crate::support::{assemble, choir, choir_in, devices, file_check, mlir_files, tests};

#[test]
fn each_program_prints_its_check_lines() {
    for file in mlir_files(&tests().join("programs")) {
        for device in devices() {
            let run = choir_in(&tests(), &["run", file.to_str().unwrap(), "--device", device], b"");
            file_check(&file, &run.ok(), device);
        }
    }
}

#[test]
fn each_program_compiles_for_both_vendors() {
    for file in mlir_files(&tests().join("programs")) {
        let compile = |target| choir_in(&tests(), &["compile", file.to_str().unwrap(), "--target", target], b"");
        assemble(&compile("sm_80").ok(), "sm_80");
        assert!(compile("gfx942").ok().starts_with("\x7fELF"));
    }
}

#[test]
fn a_failed_assertion_ends_its_thread_and_the_program() {
    let program = r#"func.func @main() {
      %c1 = arith.constant 1 : index
      gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%t, %u, %v) in (%w = %c1, %x = %c1, %y = %c1) {
        gpu.printf "before\n"
        %never = arith.constant false
        cf.assert %never, "it is \"wrong\" {}"
        gpu.printf "after\n"
        gpu.terminator
      }
      vector.print str "host"
      return
    }"#;
    for device in devices() {
        let run = choir(&format!("run - --device {device}"), program);
        run.fails(&["<stdin>:6:9", "assertion failed: it is \"wrong\" {}", "main_kernel"]);
        assert_eq!(run.text(), "before\n");
    }
}

#[test]
fn faults_of_the_host_side_are_errors() {
    let main = |body: &str| {
        choir("run - --device cpu", format!("func.func private @absent()\nfunc.func @main() {{\n{body}\nreturn }}"))
    };
    main("%no = arith.constant false\ncf.assert %no, \"on the host\"")
        .fails(&["<stdin>:4:1: assertion failed: on the host"]);
    main("call @absent() : () -> ()").fails(&["nothing defines the function `absent`", "<stdin>:3:1"]);
    main("%m = memref.alloc() : memref<4xf32>\ngpu.dealloc %m : memref<4xf32>").fails(&["not from `gpu.alloc`"]);
    choir("run - --device cpu", "func.func @main(%a: i32) { return }").fails(&["`@main` must take nothing"]);
    choir("run kernels/scale.mlir --device cpu", "").fails(&["has no `@main`", "--arg"]);
    choir("run programs/streams.mlir --device abacus", "").fails(&["abacus"]);
}

#[test]
fn doctor_lists_the_toolchain_and_the_devices() {
    let report = choir("doctor", "").ok();
    for name in devices().into_iter().chain(["rustc", "rust-lld", "LLVM", "runners"]) {
        assert!(report.contains(&format!("ok       {name}")), "{report}");
    }
}
