// RUN: choir opt --aie-substitute-shim-dma-allocations --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK:      aie.tile(3, 0)
// CHECK:      %[[TASK:.*]] = aiex.dma_configure_task(%shim_noc_tile_3_0, MM2S, 1, <pkt_type = 2, pkt_id = 9>) {
// CHECK-NEXT:   aie.dma_bd
// CHECK:      } {repeat_count = 7 : i32}
// CHECK-NEXT: aiex.dma_start_task(%[[TASK]])
aie.device(npu1) {
  aie.runtime_sequence(%a: memref<4xi32>) {
    %task = aiex.dma_configure_task_for @in { aie.dma_bd(%a : memref<4xi32>)  aie.end } {repeat_count = 7 : i32}
    aiex.dma_start_task(%task)
  }
  %declared_later = aie.tile(3, 0)
  aie.shim_dma_allocation @in(%declared_later, MM2S, 1, <pkt_type = 2, pkt_id = 9>)
}

// -----

aie.device(npu1) {
  aie.runtime_sequence() {
    // expected-error@+1 {{needs an `aie.shim_dma_allocation` named @in}}
    %task = aiex.dma_configure_task_for @in { aie.end }
  }
}
