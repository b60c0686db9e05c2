// RUN: choir opt --aie-create-locks --split-input-file --verify-diagnostics %s | FileCheck %s

// The new lock is where both cores reach it, and avoids the id in use.
// CHECK:      %[[L:.*]] = aie.lock(%tile_4_2, 1) {init = 0 : i32}
// CHECK:      aie.core(%tile_3_2)
// CHECK-NEXT:   aie.use_lock(%[[L]], Acquire, 0)
// CHECK-NEXT:   aie.use_lock(%[[L]], Release, 1)
// CHECK:      aie.core(%tile_4_2)
// CHECK-NEXT:   aie.use_lock(%[[L]], Acquire, 1)
// CHECK-NEXT:   aie.use_lock(%[[L]], Release, 0)
aie.device(xcvc1902) {
  %a = aie.tile(3, 2)
  %b = aie.tile(4, 2)
  %taken = aie.lock(%b, 0)
  aiex.token(5) {sym_name = "t"}
  aie.core(%a) { aiex.useToken @t(Acquire, 5)  aiex.useToken @t(Release, 6)  aie.end }
  aie.core(%b) { aiex.useToken @t(Acquire, 6)  aiex.useToken @t(Release, 7)  aie.end }
}

// -----

// AIE2's locks count, and its cores see westwards.
// CHECK:      %[[L:.*]] = aie.lock(%tile_0_2, 0)
// CHECK:      aie.core(%tile_0_2)
// CHECK-NEXT:   aie.use_lock(%[[L]], Release, 1)
// CHECK-NEXT:   aie.end
// CHECK:      aie.core(%tile_1_2)
// CHECK-NEXT:   aie.use_lock(%[[L]], AcquireGreaterEqual, 1)
// CHECK-NEXT:   aie.end
aie.device(npu1) {
  %a = aie.tile(0, 2)
  %b = aie.tile(1, 2)
  aiex.token(0) {sym_name = "t"}
  aie.core(%a) { aiex.useToken @t(Acquire, 0)  aiex.useToken @t(Release, 1)  aie.end }
  aie.core(%b) { aiex.useToken @t(Acquire, 1)  aiex.useToken @t(Release, 2)  aie.end }
}

// -----

aie.device(xcvc1902) {
  %a = aie.tile(1, 1)
  %b = aie.tile(5, 5)
  aiex.token(0) {sym_name = "t"}
  aie.core(%a) { aiex.useToken @t(Acquire, 0)  aiex.useToken @t(Release, 1)  aie.end }
  // expected-error@+1 {{waits for @t to be 1, but nothing that shares a memory with it releases that}}
  aie.core(%b) { aiex.useToken @t(Acquire, 1)  aie.end }
}
