// RUN: choir opt --split-input-file --aie-unroll-runtime-sequence-loops --aie-values-to-attributes --verify-diagnostics %s | FileCheck %s

// CHECK:      aie.runtime_sequence(%arg0: i1) {
// CHECK-NEXT:   aiex.npu.write32 {address = 1 : ui32, value = 4294967293 : ui32}
// CHECK-NEXT:   aiex.npu.write32 {address = 7 : ui32, value = 4294967295 : ui32}
// CHECK:        scf.if %arg0 {
// CHECK-NEXT:     aiex.npu.write32 {address = 5 : ui32, value = 2147483644 : ui32}
aie.device(npu2) {
  aie.runtime_sequence(%wanted: i1) {
    %one = arith.constant 1 : i32
    %two = arith.constant 2 : i32
    %three = arith.constant 3 : i32
    %four = arith.constant 4 : i32
    %eight = arith.constant 8 : i32
    %start = arith.constant -7 : i32
    %sum = scf.for %i = %one to %eight step %three iter_args(%carried = %start) -> (i32) : i32 {
      %is_kept = arith.cmpi ne, %i, %four : i32
      scf.if %is_kept {
        %half = arith.divsi %carried, %two : i32
        aiex.npu.write32(%i, %half) : i32, i32
      }
      %next = arith.addi %carried, %i : i32
      scf.yield %next : i32
    }
    scf.if %wanted {
      %half = arith.divui %start, %two : i32
      aiex.npu.write32(%sum, %half) : i32, i32
    }
  }
}

// -----

aie.device(npu2) {
  aie.runtime_sequence() {
    %one = arith.constant 1 : index
    %many = arith.constant 9223372036854775807 : index
    // expected-error@+1 {{would pass the limit of 2000000 operations}}
    scf.for %i = %one to %many step %one {}
  }
}

// -----

aie.device(npu2) {
  aie.runtime_sequence() {
    %zero = arith.constant 0 : i32
    // expected-error@+1 {{divides by zero}}
    %q = arith.remui %zero, %zero : i32
  }
}
