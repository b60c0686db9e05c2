// Atomic updates that no device has an instruction for, and a shuffle up among fewer lanes than a warp.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @update(%floats: memref<2xf32>, %product: memref<i64>, %below: memref<4xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1 : i32
      %four = arith.constant 4 : i32
      %t = gpu.thread_id x
      %id = arith.index_cast %t : index to i32
      %count = arith.addi %id, %one : i32
      %float = arith.sitofp %count : i32 to f32
      %wide = arith.extsi %count : i32 to i64
      %a = memref.atomic_rmw mulf %float, %floats[%c0] : (f32, memref<2xf32>) -> f32
      %b = memref.atomic_rmw muli %wide, %product[] : (i64, memref<i64>) -> i64
      %c = memref.generic_atomic_rmw %floats[%c1] : memref<2xf32> {
      ^bb0(%old: f32):
        %new = math.fma %float, %float, %old : f32
        memref.atomic_yield %new : f32
      }
      %up, %valid = gpu.shuffle up %count, %one, %four : i32
      %shown = arith.select %valid, %up, %four : i32
      memref.store %shown, %below[%t] : memref<4xi32>
      gpu.return
    }
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %one = arith.constant 1 : i64
    %four = arith.constant 4 : i64
    %half = arith.constant 0.5 : f32
    %floats = gpu.alloc host_shared () : memref<2xf32>
    %product = gpu.alloc host_shared () : memref<i64>
    %below = gpu.alloc host_shared () : memref<4xi32>
    linalg.fill ins(%half : f32) outs(%floats : memref<2xf32>)
    memref.store %four, %product[] : memref<i64>
    gpu.launch_func @kernels::@update blocks in (%one, %one, %one) threads in (%four, %one, %one) : i64
        args(%floats : memref<2xf32>, %product : memref<i64>, %below : memref<4xi32>)
    %a = vector.load %floats[%c0] : memref<2xf32>, vector<2xf32>
    %b = memref.load %product[] : memref<i64>
    %c = vector.load %below[%c0] : memref<4xi32>, vector<4xi32>
    // CHECK: ( 12, 30.5 )
    vector.print %a : vector<2xf32>
    // CHECK-NEXT: 96
    vector.print %b : i64
    // CHECK-NEXT: ( 4, 1, 2, 3 )
    vector.print %c : vector<4xi32>
    return
  }
}
