// RUN: choir opt --aie-lower-scratchpad-parameters --aie-values-to-attributes %s | FileCheck %s
// RUN: choir opt --aie-make-physical --aie-dma-to-npu --aie-lower-set-lock %s | choir translate --aie-npu-to-binary --aie-output-binary=false | tr '\n' ' ' | FileCheck %s --check-prefix WORDS

// CHECK: @start : i32 {kind = 1 : i32, state_table_idx = 0 : ui8}
// CHECK: @gain : bf16 {kind = 0 : i32, state_table_idx = 1 : ui8}
aiex.scratchpad_parameter @start : i32
aiex.scratchpad_parameter @gain : bf16
aie.device(npu2) {
  %shim = aie.tile(0, 0)
  %t = aie.tile(0, 2)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  // CHECK:      aie.core
  // CHECK-NEXT:   aie.use_lock(%[[LOCK:.*]], Acquire, 1)
  // CHECK:        memref.load %__param_gain_0
  // CHECK:        arith.shrui
  // CHECK:        arith.bitcast %{{.*}} : i16 to bf16
  aie.core(%t) {
    %gain = aiex.read_scratchpad_parameter @gain : bf16
    aie.end
  }
  // CHECK:      aiex.npu.create_scratchpad {size = 8 : ui32}
  // CHECK-NEXT: aiex.npu.write32 {address = 0 : ui32, buffer = @__param_gain_0, value = 0 : ui32}
  // CHECK-NEXT: aiex.npu.update_from_scratchpad {address = 0 : ui32, buffer = @__param_gain_0, state_table_idx = 1 : ui8}
  // CHECK-NEXT: aiex.set_lock(%[[LOCK]], 1)
  // CHECK-NEXT: offset_state_table_idx = 0 : ui8
  // The scratchpad, the addition to the core's buffer, and the product with the element's size for the descriptor.
  // WORDS: 0000000A 00000008 00000000 00000000 {{.*}} 0001010C 00000000 00200400 {{.*}} 0000000C 00000002 0001D004
  aie.runtime_sequence(%x: memref<64xi16>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {id = 0 : i64, metadata = @in, offset_parameter = @start} : memref<64xi16>
  }
}
