// RUN: choir opt --aie-lower-set-lock --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK: aiex.npu.write32 {address = 787440 : ui32, column = 7 : i32, row = 1 : i32, value = 63 : ui32}
aie.device(npu2) {
  %t = aie.tile(7, 1)
  %last = aie.lock(%t, 63)
  aie.runtime_sequence() { aiex.set_lock(%last, 63) }
}

// -----

aie.device(npu2) {
  %t = aie.tile(0, 2)
  %unnumbered = aie.lock(%t)
  // expected-error@+1 {{uses a lock that has no id}}
  aie.runtime_sequence() { aiex.set_lock(%unnumbered, 1) }
}
