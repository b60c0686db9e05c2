// RUN: choir opt --aie-create-cores --split-input-file --verify-diagnostics %s | FileCheck %s

// Two calls on one tile run in turn, a neighbour shares the buffer, and a scalar keeps its value.
// CHECK:      %tile_2_3 = aie.tile(2, 3)
// CHECK-NEXT: %[[DATA:.*]] = aie.buffer(%tile_2_3) : memref<4xf32>
// CHECK-NEXT: %[[FIRST:.*]] = aie.buffer(%tile_2_3) : memref<1xf32> = dense<2.5
// CHECK-NEXT: %[[SECOND:.*]] = aie.buffer(%tile_2_3) : memref<1xf32> = dense<2.5
// CHECK-NEXT: aie.mem(%tile_2_3)
// CHECK-NOT:  func.func @fill
// CHECK:      aie.core(%tile_2_3)
// CHECK:        %[[X:.*]] = memref.load %[[FIRST]]
// CHECK:        memref.store %[[X]], %[[DATA]]
// CHECK:        %[[Y:.*]] = memref.load %[[SECOND]]
// CHECK:        memref.store %[[Y]], %[[DATA]]
// CHECK:      aie.core(%tile_2_4)
// CHECK:        memref.store %{{.*}}, %[[DATA]]
aie.device(xcvc1902) {
  %data = memref.alloc() : memref<4xf32>
  %x = arith.constant 2.5 : f32
  func.func @fill(%to: memref<4xf32>, %value: f32) {
    %i = arith.constant 1 : index
    memref.store %value, %to[%i] : memref<4xf32>
    return
  }
  func.call @fill(%data, %x) {aie.x = 2, aie.y = 3} : (memref<4xf32>, f32) -> ()
  func.call @fill(%data, %x) {aie.x = 2, aie.y = 3} : (memref<4xf32>, f32) -> ()
  func.call @fill(%data, %x) {aie.x = 2, aie.y = 4} : (memref<4xf32>, f32) -> ()
}

// -----

aie.device(npu1) {
  func.func @work() { return }
  // expected-error@+1 {{column index (4) must be less than the number of columns in the device (4)}}
  func.call @work() {aie.x = 4, aie.y = 2} : () -> ()
}
