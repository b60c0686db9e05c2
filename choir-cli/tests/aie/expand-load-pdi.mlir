// RUN: choir opt --aie-expand-load-pdi --aie-expand-load-pdi %s | choir translate --aie-npu-to-binary --aie-output-binary=false | xargs | FileCheck %s

// The empty device comes first in the module, and a second expansion leaves it alone. The design's id is not its id.
// CHECK: 00010008 00000000 00000000 00000000
aie.device(npu1) { aie.runtime_sequence() { aiex.npu.load_pdi {device_ref = @design, id = 7 : i32, size = 64 : i32} } }

aie.device(npu1) @design {
  %shim = aie.tile(0, 0)
  %west = aie.tile(0, 1)
  %memory = aie.tile(1, 1)
  %core = aie.tile(1, 2)
  // CHECK-SAME: 021C0030 00000000 00000002 00000018
  %free = aie.lock(%memory, 3) {init = 2 : i32}
  %full = aie.lock(%west, 4)
  // CHECK-SAME: 00100100 00000014 04030201
  // CHECK-SAME: 00100104 00000000 0000FA05 0000FFFF
  %bytes = aie.buffer(%west) {address = 256 : i32} : memref<6xi8> = dense<[1, 2, 3, 4, 5, -6]>
  %words = aie.buffer(%memory) {address = 0 : i32} : memref<64xi32>
  // CHECK-SAME: 021A0000 00000030 00000010 001A0000 00040007 00040000 00040001 0000001F 00000000 8104FF43
  // CHECK-SAME: 021A0020 00000030 82800001 00080040 00000000 00000000 00000000 00000000 00000000 80000000
  // CHECK-SAME: 021A0644 00000000 00030000 00000018
  aie.memtile_dma(%memory) {
    aie.dma_start(MM2S, 2, ^first, ^end, repeat_count = 3)
  ^first:
    aie.use_lock(%free, AcquireGreaterEqual, 1)
    aie.dma_bd(%words : memref<64xi32>, 0, 16,
        [<size = 2, stride = 32>, <size = 2, stride = 2>, <size = 2, stride = 1>, <size = 2, stride = 8>]) {bd_id = 0 : i32}
    aie.use_lock(%full, Release, 1)
    aie.next_bd ^second
  ^second:
    aie.dma_bd_packet(0, 5)
    aie.dma_bd(%bytes : memref<6xi8>, 0, 4) {bd_id = 1 : i32}
    aie.next_bd ^first
  ^end:
    aie.end
  }
  // CHECK-SAME: 0223F008 00000000 C00000D3
  // CHECK-SAME: 0223F12C 00000000 C0000000
  // CHECK-SAME: 0223F2B0 00000000 051F0113
  // CHECK-SAME: 0223F2B4 00000000 081C0133
  aie.switchbox(%core) {
    %one = aie.amsel<3>(1)
    %other = aie.amsel<3>(3)
    aie.masterset(DMA : 1, %one, %other)
    aie.packet_rules(West : 0) { aie.rule(31, 5, %one)  aie.rule(28, 8, %other) }
  }
  // CHECK-SAME: 0001F000 00000000 00004000 0000C000
  // CHECK-SAME: 0001F004 00000000 00000010 00000030
  aie.shim_mux(%shim) { aie.connect<DMA : 1, North : 7>  aie.connect<North : 2, DMA : 0> }
  // CHECK-SAME: 02236060 00000000 00000001 00000018{{$}}
  aie.configure_cascade(%core, West, South)
}
