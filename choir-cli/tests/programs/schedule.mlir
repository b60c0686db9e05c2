// A schedule beside the code. Without it, each of the six threads would add the whole product.
func.func @main() {
  %c1 = arith.constant 1 : index
  %a = gpu.alloc host_shared () : memref<2x2xf32>
  %b = gpu.alloc host_shared () : memref<2x3xf32>
  %c = gpu.alloc host_shared () : memref<2x3xf32>
  %left = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : vector<2x2xf32>
  %right = arith.constant dense<[[1.0, 0.0, 2.0], [0.0, 1.0, 3.0]]> : vector<2x3xf32>
  %c0 = arith.constant 0 : index
  vector.transfer_write %left, %a[%c0, %c0] : vector<2x2xf32>, memref<2x2xf32>
  vector.transfer_write %right, %b[%c0, %c0] : vector<2x3xf32>, memref<2x3xf32>
  vector.transfer_write %right, %c[%c0, %c0] : vector<2x3xf32>, memref<2x3xf32>
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c3, %sy = %c2, %sz = %c1) {
    linalg.matmul ins(%a, %b : memref<2x2xf32>, memref<2x3xf32>) outs(%c : memref<2x3xf32>)
    gpu.terminator
  }
  %pad = arith.constant 0.0 : f32
  %result = vector.transfer_read %c[%c0, %c0], %pad : memref<2x3xf32>, vector<2x3xf32>
  // CHECK: ( ( 2, 2, 10 ), ( 3, 5, 21 ) )
  vector.print %result : vector<2x3xf32>
  return
}

module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %product = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %product num_threads [2, 3] (mapping = [#gpu.thread<y>, #gpu.thread<x>])
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %launch = transform.structured.match ops{["gpu.launch"]} in %root : (!transform.any_op) -> !transform.any_op
    %mapped = transform.gpu.map_nested_forall_to_threads %launch block_dims = [3, 2, 1] : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
