// RUN: choir opt %s | choir opt --emit-bytecode | choir opt | FileCheck %s
// RUN: choir opt --canonicalize %s | FileCheck %s --check-prefix RING

// CHECK: aie.device(npu2) @named {
aie.device(npu2) @named {
  // CHECK: %mem_tile_0_1 = aie.tile(0, 1)
  %m = aie.tile(0, 1)
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  // CHECK: @f(%mem_tile_0_1 dimensionsToStream [<size = 2, stride = 1>], {%tile_0_2, %tile_0_3 dimensionsFromStream [<size = 1, stride = 2>]}, [1, 2, 2])
  // CHECK-SAME: : !aie.objectfifo<memref<2xi32>> = [dense<[1, 2]> : memref<2xi32>]
  aie.objectfifo @f(%m dimensionsToStream [<size = 2, stride = 1>], {%a, %b dimensionsFromStream [<stride = 2, size = 1>]},
      [1, 2, 2]) : !aie.objectfifo<memref<2xi32>> = [dense<[1, 2]> : memref<2xi32>]
  // CHECK: %data = aie.buffer(%tile_0_2) {sym_name = "data"} : memref<2xi32> = dense<[3, 4]>
  %0 = aie.buffer(%a) {sym_name = "data"} : memref<2xi32> = dense<[3, 4]>
  // A ring that repeats itself needs only one period.
  // RING:      aie.dma_start(MM2S, 0, ^bb1, ^bb2)
  // RING:      aie.dma_bd(%data : memref<2xi32>, 1, 1)
  // RING-NEXT: aie.next_bd ^bb1
  // CHECK: %mem_0_2 = aie.mem(%tile_0_2)
  aie.mem(%a) {
    aie.dma_start("MM2S", 0, ^one, ^end)
  ^one:
    aie.dma_bd(%0 : memref<2xi32>, 1, 1)
    aie.next_bd ^two
  ^two:
    aie.dma_bd(%0 : memref<2xi32>, 1, 1)
    aie.next_bd ^one
  ^end:
    aie.end
  }
}
