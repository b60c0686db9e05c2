// `gpu.subgroup_mma_*`, with a transposed operand and an accumulator in a loop, against the host's product.
!A = !gpu.mma_matrix<16x16xf16, "AOp">
!B = !gpu.mma_matrix<16x16xf16, "BOp">
!C = !gpu.mma_matrix<16x16xf32, "COp">

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %one = arith.constant 1.0 : f32
  %a = gpu.alloc host_shared () : memref<16x32xf16>
  %b = gpu.alloc host_shared () : memref<16x32xf16>
  %c = gpu.alloc host_shared () : memref<16x16xf32>
  scf.parallel (%i, %k) = (%c0, %c0) to (%c16, %c32) step (%c1, %c1) {
    %x = affine.apply affine_map<(i, k) -> ((i * 3 + k) mod 7)>(%i, %k)
    %y = affine.apply affine_map<(i, k) -> ((i + k * 2) mod 5)>(%i, %k)
    %xi = arith.index_cast %x : index to i32
    %yi = arith.index_cast %y : index to i32
    %xf = arith.sitofp %xi : i32 to f16
    %yf = arith.sitofp %yi : i32 to f16
    memref.store %xf, %a[%i, %k] : memref<16x32xf16>
    memref.store %yf, %b[%i, %k] : memref<16x32xf16>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %ones = gpu.subgroup_mma_constant_matrix %one : !C
    %sum = scf.for %k = %c0 to %c32 step %c16 iter_args(%partial = %ones) -> !C {
      %left = gpu.subgroup_mma_load_matrix %a[%c0, %k] {leadDimension = 32 : index} : memref<16x32xf16> -> !A
      %right = gpu.subgroup_mma_load_matrix %b[%c0, %k] {leadDimension = 32 : index, transpose} : memref<16x32xf16> -> !B
      %minus = gpu.subgroup_mma_elementwise negatef %left : (!A) -> !A
      %twice = gpu.subgroup_mma_elementwise subf %left, %minus : (!A, !A) -> !A
      %same = gpu.subgroup_mma_elementwise subf %twice, %left : (!A, !A) -> !A
      %next = gpu.subgroup_mma_compute %same, %right, %partial {b_transpose} : !A, !B -> !C
      scf.yield %next : !C
    }
    %more = gpu.subgroup_mma_elementwise addf %sum, %ones : (!C, !C) -> !C
    %negated = gpu.subgroup_mma_elementwise negatef %more : (!C) -> !C
    %most = gpu.subgroup_mma_elementwise subf %ones, %negated : (!C, !C) -> !C
    gpu.subgroup_mma_store_matrix %most, %c[%c0, %c0] {leadDimension = 16 : index} : !C, memref<16x16xf32>
    gpu.terminator
  }

  %expected = memref.alloc() : memref<16x16xf32>
  %three = arith.constant 3.0 : f32
  linalg.fill ins(%three : f32) outs(%expected : memref<16x16xf32>)
  linalg.matmul indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (j, k)>, affine_map<(i, j, k) -> (i, j)>]
      ins(%a, %b : memref<16x32xf16>, memref<16x32xf16>) outs(%expected : memref<16x16xf32>)
  %got = memref.cast %c : memref<16x16xf32> to memref<*xf32>
  %wanted = memref.cast %expected : memref<16x16xf32> to memref<*xf32>
  %errors = call @verifyMemRefF32(%got, %wanted) : (memref<*xf32>, memref<*xf32>) -> i64
  // CHECK: errors: 0
  vector.print str "errors: "
  vector.print %errors : i64
  return
}
func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64 attributes {llvm.emit_c_interface}
