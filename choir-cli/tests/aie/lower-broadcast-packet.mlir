// RUN: choir opt --aie-lower-broadcast-packet %s | FileCheck %s --implicit-check-not aiex.

// CHECK:      aie.packet_flow(31) {
// CHECK-NEXT:   aie.packet_source<%mem_tile_0_1, DMA : 2>
// CHECK-NEXT:   aie.packet_dest<%tile_0_2, DMA : 1>
// CHECK-NEXT: }
// CHECK-NEXT: aie.packet_flow(4) {
// CHECK-NEXT:   aie.packet_source<%mem_tile_0_1, DMA : 2>
// CHECK-NEXT:   aie.packet_dest<%tile_0_2, DMA : 0>
// CHECK-NEXT:   aie.packet_dest<%tile_1_3, DMA : 0>
aie.device(npu2) {
  %from = aie.tile(0, 1)
  %a = aie.tile(0, 2)
  %b = aie.tile(1, 3)
  aiex.broadcast_packet(%from, DMA : 2) {
    aiex.bp_id(4) { aiex.bp_dest<%a, DMA : 0>  aiex.bp_dest<%b, DMA : 0> }
    aiex.bp_id(31) { aiex.bp_dest<%a, DMA : 1> }
  }
}
