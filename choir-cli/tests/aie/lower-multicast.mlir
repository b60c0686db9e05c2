// RUN: choir opt --aie-lower-multicast %s | FileCheck %s --implicit-check-not aiex.

// CHECK:      aie.flow(%mem_tile_0_1, DMA : 4, %tile_0_2, DMA : 1)
// CHECK-NEXT: aie.flow(%mem_tile_0_1, DMA : 4, %tile_1_3, Core : 0)
aie.device(npu2) {
  %from = aie.tile(0, 1)
  %a = aie.tile(0, 2)
  %b = aie.tile(1, 3)
  aiex.multicast(%from, DMA : 4) {
    aiex.multi_dest<%a, DMA : 1>
    aiex.multi_dest<%b, Core : 0>
  }
}
