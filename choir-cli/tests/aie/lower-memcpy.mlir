// RUN: choir opt --aie-lower-memcpy --split-input-file --verify-diagnostics %s | FileCheck %s

// Different data from one tile takes different channels, or each receiver would get both.
// CHECK:      aie.mem(%tile_1_1)
// CHECK-NEXT:   aie.dma_start(MM2S, 0, ^bb1, ^bb2)
// CHECK:        aiex.useToken @t(Acquire, 1)
// CHECK-NEXT:   aie.dma_bd(%a : memref<16xi32>, 0, 8)
// CHECK-NEXT:   aiex.useToken @t(Release, 2)
// CHECK:        aie.dma_start(MM2S, 1, ^bb3, ^bb4)
// CHECK:        aie.dma_bd(%a : memref<16xi32>, 8, 8)
// CHECK:      aie.mem(%tile_5_5)
// CHECK:        aie.dma_start(S2MM, 0,
// CHECK:        aie.dma_start(S2MM, 1,
// CHECK:      aie.flow(%tile_1_1, DMA : 0, %tile_5_5, DMA : 0)
// CHECK-NEXT: aie.flow(%tile_1_1, DMA : 1, %tile_5_5, DMA : 1)
aie.device(xcvc1902) {
  %from = aie.tile(1, 1)
  %to = aie.tile(5, 5)
  %a = aie.buffer(%from) {sym_name = "a"} : memref<16xi32>
  %b = aie.buffer(%to) : memref<16xi32>
  aiex.token(0) {sym_name = "t"}
  aiex.memcpy @t(1, 2) (%from : <%a, 0, 8>, %to : <%b, 8, 8>) : (memref<16xi32>, memref<16xi32>)
  aiex.memcpy @t(3, 4) (%from : <%a, 8, 8>, %to : <%b, 0, 8>) : (memref<16xi32>, memref<16xi32>)
}

// -----

aie.device(xcvc1902) {
  %t = aie.tile(1, 1)
  %a = aie.buffer(%t) : memref<16xi32>
  aiex.token(0) {sym_name = "t"}
  // expected-error@+1 {{sends 32 bytes, but receives 16}}
  aiex.memcpy @t(1, 2) (%t : <%a, 0, 8>, %t : <%a, 8, 4>) : (memref<16xi32>, memref<16xi32>)
}
