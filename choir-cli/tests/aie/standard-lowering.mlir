// RUN: choir opt --aiex-standard-lowering --split-input-file %s | FileCheck %s

// CHECK:      aie.runtime_sequence() {
// CHECK-NEXT:   arith.constant
// CHECK-NEXT: }
aie.device(npu1) {
  aie.runtime_sequence() {
    aiex.npu.maskwrite32 {address = 0 : ui32, mask = 1 : ui32, value = 1 : ui32}
    %kept = arith.constant 1 : i32
    aiex.npu.preempt {level = 1 : ui8}
  }
}

// -----

// CHECK:      func.func @without_device() {
// CHECK-NEXT:   return
func.func @without_device() {
  aiex.npu.write32 {address = 0 : ui32, value = 1 : ui32}
  return
}
