// RUN: choir opt --aie-assign-runtime-sequence-bd-ids --split-input-file --verify-diagnostics %s | FileCheck %s

aie.device(npu1) {
  %t = aie.tile(0, 1)
  %b = aie.buffer(%t) : memref<4xi32>
  aie.memtile_dma(%t) { aie.dma(S2MM, 0) [{ aie.dma_bd(%b : memref<4xi32>) {bd_id = 0 : i32} }]  aie.end }
  // CHECK: aie.runtime_sequence
  aie.runtime_sequence() {
    // The device's own program has BD 0.
    // CHECK: bd_id = 1 :
    %even = aiex.dma_configure_task(%t, MM2S, 2) { aie.dma_bd(%b : memref<4xi32>)  aie.end }
    // CHECK: bd_id = 24 :
    %odd = aiex.dma_configure_task(%t, MM2S, 3) { aie.dma_bd(%b : memref<4xi32>)  aie.end }
    aiex.dma_await_task(%even)
    // CHECK: bd_id = 1 :
    %reuses = aiex.dma_configure_task(%t, MM2S, 0) { aie.dma_bd(%b : memref<4xi32>)  aie.end }
    // To give an id back twice does not take it from its new owner.
    // CHECK-NOT: aiex.dma_free_task
    aiex.dma_free_task(%even)
    // CHECK: bd_id = 2 :
    %last = aiex.dma_configure_task(%t, MM2S, 0) { aie.dma_bd(%b : memref<4xi32>)  aie.end }
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 0)
  aie.runtime_sequence(%a: memref<4xi32>) {
    %old = aiex.dma_configure_task(%t, MM2S, 0) { aie.dma_bd(%a : memref<4xi32>)  aie.end }
    aiex.dma_free_task(%old)
    // expected-note@+1 {{reused here}}
    %new = aiex.dma_configure_task(%t, MM2S, 0) { aie.dma_bd(%a : memref<4xi32>)  aie.end }
    // expected-error@+1 {{BD 0 was given back and reused}}
    aiex.dma_start_task(%old)
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 1)
  %b = aie.buffer(%t) : memref<4xi32>
  aie.runtime_sequence() {
    // expected-error@+1 {{uses BD 3, but MM2S channel 1 of tile (0, 1) runs only BDs 24 to 47}}
    %odd = aiex.dma_configure_task(%t, MM2S, 1) { aie.dma_bd(%b : memref<4xi32>) {bd_id = 3 : i32}  aie.end }
  }
}

// -----

// CHECK-LABEL: aie.device(npu2_2col)
// CHECK: bd_id = 1 :
aie.device(npu2_2col) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%x: memref<4xi32>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 1]) {metadata = @in, id = 0 : i64} : memref<4xi32>
    %beside = aiex.dma_configure_task(%shim, S2MM, 0) { aie.dma_bd(%x : memref<4xi32>)  aie.end }
  }
}
