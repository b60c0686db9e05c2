// RUN: choir opt --aie-materialize-bd-chains --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK:      aie.runtime_sequence
// CHECK-NEXT:   %[[TASK:.*]] = aiex.dma_configure_task(%shim_noc_tile_1_0, S2MM, 1) {
// CHECK-NEXT:     aie.dma_bd(%arg1 : memref<4xi32>, 0, 2)
// CHECK-NEXT:     aie.next_bd
// CHECK:          aie.dma_bd(%arg0 : memref<4xi32>)
// CHECK:        } {issue_token = true, repeat_count = 3 : i32}
// CHECK-NEXT:   aiex.dma_start_task(%[[TASK]])
// CHECK-NEXT:   aiex.dma_await_task(%[[TASK]])
aie.device(npu1) {
  %shim = aie.tile(1, 0)
  aie.bd_chain @both(%first: memref<4xi32>, %second: memref<4xi32>) {
    aie.dma_bd(%first : memref<4xi32>, 0, 2)
    aie.next_bd ^second
  ^second:
    aie.dma_bd(%second : memref<4xi32>)
    aie.end
  }
  aie.runtime_sequence(%a: memref<4xi32>, %b: memref<4xi32>) {
    %task = aiex.dma_start_bd_chain @both(%b, %a) : (memref<4xi32>, memref<4xi32>) on (%shim, S2MM, 1)
        {issue_token = true, repeat_count = 3 : i32}
    aiex.dma_await_task(%task)
  }
}

// -----

aie.device(npu1) {
  aie.bd_chain @none() { aie.end }
  aie.runtime_sequence(%a: memref<4xi32>) {
    // expected-error@+1 {{passes 1 arguments, but @none takes 0}}
    %task = aiex.dma_start_bd_chain_for @none(%a) : (memref<4xi32>) for @in
  }
}
