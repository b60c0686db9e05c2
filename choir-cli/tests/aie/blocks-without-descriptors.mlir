// RUN: choir opt --aie-dma-tasks-to-npu --verify-diagnostics %s

aie.device(npu2) {
  %shim = aie.tile(0, 0)
  aie.runtime_sequence(%x: memref<8xi32>) {
    // expected-note@+1 {{this task}}
    %task = aiex.dma_configure_task(%shim, MM2S, 0) {
      aie.dma_bd(%x : memref<8xi32> offset = 0 len = 8) {bd_id = 0 : i32}
      aie.next_bd ^empty
    ^empty:
      // expected-error@+1 {{does not contain a required aie.dma_bd}}
      aie.end
    }
    aiex.dma_start_task(%task)
  }
}
