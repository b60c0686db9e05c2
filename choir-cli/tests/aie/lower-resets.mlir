// RUN: choir opt --aie-make-physical --aie-lower-core-reset --aie-lower-dma-channel-reset --aie-values-to-attributes %s | FileCheck %s

// CHECK:      aie.runtime_sequence
// CHECK-NEXT: maskwrite32 {address = 204800 : ui32, column = 0 : i32, mask = 2 : ui32, row = 2 : i32, value = 2 : ui32}
// CHECK-NEXT: maskwrite32 {address = 204800 : ui32, column = 0 : i32, mask = 2 : ui32, row = 2 : i32, value = 0 : ui32}
// CHECK-COUNT-2: maskwrite32 {address = 656952 : ui32, column = 0 : i32, mask = 2 : ui32, row = 1 : i32
// CHECK-COUNT-2: maskwrite32 {address = 122376 : ui32, column = 0 : i32, mask = 2 : ui32, row = 2 : i32
// CHECK-NEXT: aiex.set_lock(%f_cons_prod_lock_0, 2)
// CHECK-NEXT: aiex.set_lock(%f_cons_cons_lock_0, 0)
// CHECK-NEXT: aiex.npu.push_queue(0, 2, S2MM : 1) {bd_id = 0 : i32, issue_token = false, repeat_count = 0 : i32}
// CHECK-NOT:  rearm
aie.device(npu2) {
  %shim = aie.tile(0, 0)
  %memory = aie.tile(0, 1)
  %core = aie.tile(0, 2)
  aie.objectfifo @f(%shim, {%core}, 2 : i32) {cons_dma_channels = array<i32: 1>} : !aie.objectfifo<memref<4xi32>>
  aie.runtime_sequence() {
    aiex.core_reset(%core)
    aiex.dma_channel_reset(%memory, MM2S, 1)
    aiex.dma_channel_reset_for(@f)
  }
}
