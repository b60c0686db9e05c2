//! `choir run` under the checker.

use crate::support::{run, tests};

/// Two blocks copy between the ends of one buffer, which the kernel has as two memrefs.
const PROGRAM: &str = r#"func.func @main() {
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %all = gpu.alloc host_shared () : memref<3xi32>
  %to = memref.subview %all[OFFSET] [2] [1] : memref<3xi32> to memref<2xi32, strided<[1], offset: OFFSET>>
  gpu.launch blocks(%block, %b, %c) in (%d = %two, %e = %one, %f = %one) threads(%t, %u, %v) in (%w = %one, %x = %one, %y = %one) {
    %value = memref.load %all[%block] : memref<3xi32>
    memref.store %value, %to[%block] : memref<2xi32, strided<[1], offset: OFFSET>>
    gpu.terminator
  }
  return
}"#;

#[test]
fn memrefs_that_overlap_can_race() {
    let checked = |setting: &str, offset: &str| {
        let arguments = [setting, env!("CARGO_BIN_EXE_choir"), "run", "-", "--device", "cpu"];
        run("env", &tests(), &arguments, PROGRAM.replace("OFFSET", offset).as_bytes())
    };
    checked("CHOIR_CHECK=1", "0").ok();
    checked("CHOIR_CHECK=0", "1").ok();
    checked("CHOIR_CHECK=1", "1").fails(&["a race", "<stdin>:7:", "<stdin>:8:", "block (0, 0, 0)", "block (1, 0, 0)"]);
    checked("CHOIR_CHECK=on", "0").fails(&["in CHOIR_CHECK: `on` is not"]);
}
