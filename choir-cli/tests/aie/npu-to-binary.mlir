// RUN: choir translate --aie-npu-to-binary --aie-output-binary=false %s | xargs | FileCheck %s
// RUN: choir translate --aie-npu-to-binary %s | od -An -tx1 -N8 | FileCheck %s --check-prefix BYTES
// RUN: (choir translate --aie-npu-to-binary --aie-device-name=other %s 2>&1 || true) | FileCheck %s --check-prefix UNLOWERED
// RUN: (choir translate --aie-npu-to-binary --aie-sequence-name=x %s 2>&1 || true) | FileCheck %s --check-prefix UNKNOWN

// BYTES: 00 01 04 06 03 01 00 00

// UNLOWERED: 'aiex.npu.push_queue' op has no instruction
// UNLOWERED: run `aie-dma-to-npu` first
aie.device(npu2_3col) @other {
  aie.runtime_sequence() {
    aiex.npu.push_queue(0, 0, MM2S : 0) {bd_id = 0 : i32, issue_token = false, repeat_count = 0 : i32}
  }
}

// UNKNOWN: there is no sequence named `x`
// UNKNOWN: pick one of only with `--aie-sequence-name`
aie.device(npu2_3col) {
  memref.global "private" constant @halves : memref<4xi16> = dense<7>
  // CHECK: {{^}}06040100 00000103 00000003 0000003C
  aie.runtime_sequence @only() {
    // CHECK-SAME: 00010008 00000000 00000000 00000000
    aiex.npu.load_pdi {device_ref = @other}
    // CHECK-SAME: 00000306
    aiex.npu.preempt {level = 3 : ui8}
    // CHECK-SAME: 00000001 00000502 04500008 00000018 00070007 00070007{{$}}
    %halves = memref.get_global @halves : memref<4xi16>
    aiex.npu.blockwrite(%halves) {address = 8 : ui32, column = 2 : i32, row = 5 : i32} : memref<4xi16>
  }
}
