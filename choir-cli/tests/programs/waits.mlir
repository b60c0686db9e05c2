// The first thread of the grid polls for the last, with no `choir.pause`.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @handoff(%cells: memref<2xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %last = arith.constant 255 : index
      %zero = arith.constant 0 : i32
      %seven = arith.constant 7 : i32
      %thread = gpu.global_id x
      %is_first = arith.cmpi eq, %thread, %c0 : index
      scf.if %is_first {
        %value = scf.while : () -> i32 {
          %seen = memref.atomic_rmw addi %zero, %cells[%c0] : (i32, memref<2xi32>) -> i32
          %is_clear = arith.cmpi eq, %seen, %zero : i32
          scf.condition(%is_clear) %seen : i32
        } do {
        ^bb0(%seen: i32):
          scf.yield
        }
        memref.store %value, %cells[%c1] : memref<2xi32>
      }
      %is_last = arith.cmpi eq, %thread, %last : index
      scf.if %is_last {
        %old = memref.atomic_rmw assign %seven, %cells[%c0] : (i32, memref<2xi32>) -> i32
      }
      gpu.return
    }
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c128 = arith.constant 128 : index
    %zero = arith.constant 0 : i32
    %cells = gpu.alloc host_shared () : memref<2xi32>
    memref.store %zero, %cells[%c0] : memref<2xi32>
    gpu.launch_func @kernels::@handoff blocks in (%c2, %c1, %c1) threads in (%c128, %c1, %c1) args(%cells : memref<2xi32>)
    %value = memref.load %cells[%c1] : memref<2xi32>
    // CHECK: 7
    vector.print %value : i32
    return
  }
}
