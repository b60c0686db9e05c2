// RUN: choir opt --aie-materialize-runtime-sequences --split-input-file --verify-diagnostics %s | FileCheck %s
// RUN: sed '/^\/\/ -----/,$d' %s | choir opt --aie-materialize-runtime-sequences --aie-lower-set-lock --aie-dma-to-npu | FileCheck %s --check-prefix LOWERED

// What the callee uses is copied, under a new name if its own is taken, and sets nothing up in the caller.
// CHECK:      aie.shim_dma_allocation @in(%shim_noc_tile_0_0, MM2S, 0)
// CHECK-NEXT: aie.shim_dma_allocation @in_0(%shim_noc_tile_2_0, MM2S, 1)
// CHECK-NEXT: %[[LOCK:.*]] = aie.lock(%tile_2_2, 5){{$}}
// CHECK-NEXT: aie.runtime_sequence(%arg0
// CHECK-NEXT:   aiex.npu.load_pdi {device_ref = @middle}
// CHECK-NEXT:   %[[HALF:.*]] = aiex.arg_slice %arg0[32:64]
// CHECK-NEXT:   aiex.npu.load_pdi {device_ref = @leaf}
// CHECK-NEXT:   %[[VIEW:.*]] = memref.subview %[[HALF]]
// CHECK-NEXT:   %[[PART:.*]] = memref.reinterpret_cast %[[VIEW]]
// CHECK-NEXT:   aiex.npu.dma_memcpy_nd(%[[PART]]{{.*}}metadata = @in_0
// CHECK-NEXT:   aiex.set_lock(%[[LOCK]], 1)
// CHECK-NEXT: }

// Element 32 + 8 + 2, in column 2.
// LOWERED: aiex.npu.address_patch {addr = 67227652 : ui32, arg_idx = 0 : i32, arg_plus = 168 : i32}
aie.device(npu2) {
  %shim = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.runtime_sequence(%all: memref<64xi32>) {
    aiex.configure @middle {
      %half = aiex.arg_slice %all[32:64] : memref<64xi32> -> memref<32xi32>
      aiex.run @forward(%half) : (memref<32xi32>)
    }
  }
}
aie.device(npu2) @middle {
  aie.runtime_sequence @forward(%half: memref<32xi32>) {
    aiex.configure @leaf {
      %view = memref.subview %half[8] [8] [1] : memref<32xi32> to memref<8xi32, strided<[1], offset: 8>>
      %part = memref.reinterpret_cast %view to offset: [0], sizes: [8], strides: [1]
          : memref<8xi32, strided<[1], offset: 8>> to memref<8xi32>
      aiex.run @send(%part) : (memref<8xi32>)
    }
  }
}
aie.device(npu2) @leaf {
  %shim = aie.tile(2, 0)
  %core = aie.tile(2, 2)
  %go = aie.lock(%core, 5) {init = 2 : i32}
  aie.shim_dma_allocation @in(%shim, MM2S, 1)
  aie.runtime_sequence @send(%part: memref<8xi32>) {
    aiex.npu.dma_memcpy_nd(%part[0, 0, 0, 2][1, 1, 1, 4][0, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<8xi32>
    aiex.set_lock(%go, 1)
  }
}

// -----

aie.device(npu2) {
  // expected-error@+1 {{call graph contains a cycle}}
  aie.runtime_sequence @ping() { aiex.configure @main { aiex.run @pong() : () } }
  aie.runtime_sequence @pong() { aiex.configure @main { aiex.run @ping() : () } }
}
