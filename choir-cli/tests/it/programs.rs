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
fn the_cpu_names_a_wait_that_never_ends() {
    let program = std::fs::read_to_string(tests().join("programs/waits.mlir")).unwrap();
    choir("run - --device cpu", program.replace("constant 255", "constant 256")).fails(&["<stdin>:14:", "never ends"]);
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
fn a_crash_of_the_program_is_an_ordinary_failure() {
    let program = r#"func.func @main() {
      vector.print str "before\n"
      %address = arith.constant 64 : i64
      %pointer = llvm.inttoptr %address : i64 to !llvm.ptr
      llvm.store volatile %address, %pointer : i64, !llvm.ptr
      return
    }"#;
    let run = choir("run - --device cpu", program);
    run.fails(&["accessed memory that it does not have"]);
    assert!(run.text().contains("before"));
    choir("run - --device cpu", "func.func @main() { \"llvm.intr.trap\"() : () -> ()\nreturn }").fails(&["a trap"]);
}

#[test]
fn clusters_that_only_number_their_blocks_run_everywhere() {
    let program = r#"func.func @main() {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %blocks = arith.constant 6 : index
      gpu.launch clusters(%i, %j, %k) in (%l = %c2, %m = %c1, %n = %c1)
                 blocks(%a, %b, %c) in (%d = %blocks, %e = %c1, %f = %c1) threads(%t, %u, %v) in (%w = %c1, %x = %c1, %y = %c1) {
        %clusters = gpu.cluster_dim x
        %place = gpu.cluster_block_id x
        %size = gpu.cluster_dim_blocks x
        gpu.printf "%d: %d of %d, %d of %d\n", %a, %i, %clusters, %place, %size : index, index, index, index, index
        gpu.terminator
      }
      return
    }"#;
    let expected: Vec<String> =
        (0..6).map(|block| format!("{block}: {} of 3, {} of 2", block / 2, block % 2)).collect();
    for device in devices() {
        let output = choir(&format!("run - --device {device}"), program).ok();
        let mut lines: Vec<&str> = output.lines().collect();
        lines.sort_unstable();
        assert_eq!(lines, expected);
    }
    choir("run - --device cpu", program.replace("constant 6", "constant 5")).fails(&["a multiple of the cluster's"]);
    let reaching = program.replace("gpu.terminator", "nvvm.cluster.wait\ngpu.terminator");
    choir("run - --device cpu", reaching).fails(&["cannot launch these clusters"]);
}

#[test]
fn the_launch_decides_the_grid() {
    let program = r#"module attributes {gpu.container_module} {
      gpu.module @m { gpu.func @k() kernel attributes {known_grid_size = array<i32: 1, 1, 1>} {
        %block = gpu.block_id x
        gpu.printf "block %d\n", %block : index
        gpu.return } }
      func.func @main() {
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        gpu.launch_func @m::@k blocks in (%c2, %c1, %c1) threads in (%c1, %c1, %c1)
        return } }"#;
    for device in devices() {
        assert!(choir(&format!("run - --device {device}"), program).ok().contains("block 1"));
    }
}

#[test]
fn a_schedule_runs_once_even_if_the_user_runs_it() {
    let output = choir("run programs/schedule.mlir --device cpu --pass-pipeline transform-interpreter", "").ok();
    file_check(&tests().join("programs/schedule.mlir"), &output, "cpu");
}

#[test]
fn doctor_lists_the_toolchain_and_the_devices() {
    let report = choir("doctor", "").ok();
    for name in devices().into_iter().chain(["rustc", "rust-lld", "LLVM", "runners"]) {
        assert!(report.contains(&format!("ok       {name}")), "{report}");
    }
}
