gpu.module @kernels {
  gpu.func @describe(%m: memref<?x?xf32>, %scalar: f32, %out: memref<3xf32>) kernel attributes {
      known_grid_size = array<i32: 1, 1, 1>, known_block_size = array<i32: 1, 1, 1>} {
    affine.for %dim = 0 to 2 {
      %size = memref.dim %m, %dim : memref<?x?xf32>
      %whole = arith.index_cast %size : index to i32
      %real = arith.sitofp %whole : i32 to f32
      affine.store %real, %out[%dim] : memref<3xf32>
    }
    affine.store %scalar, %out[2] : memref<3xf32>
    gpu.return
  }

  gpu.func @scalars(%flag: i1, %small: i8, %half: f16, %at: index, %pair: vector<2xf32>, %out: memref<f32>) kernel {
    %a = arith.sitofp %small : i8 to f32
    %b = arith.extf %half : f16 to f32
    %c = vector.extract %pair[%at] : f32 from vector<2xf32>
    %chosen = arith.select %flag, %a, %b : f32
    %sum = arith.addf %chosen, %c : f32
    cf.assert %flag, "the flag must be set"
    memref.store %sum, %out[] : memref<f32>
    gpu.return
  }

  // The build script's passes fold this sum, and then replace it.
  gpu.func @marked(%out: memref<i32>) kernel {
    %a = arith.constant 12000 : i32
    %b = arith.constant 345 : i32
    %sum = arith.addi %a, %b : i32
    memref.store %sum, %out[] : memref<i32>
    gpu.return
  }
}

// Copies through a temporary, between two strided views of rank 3.
func.func @gather(%from: memref<?x1x2xi32, strided<[?, ?, ?], offset: ?>>, %to: memref<?x1x2xi32, strided<[4, 4, 1], offset: 1>>) {
  %c0 = arith.constant 0 : index
  %rows = memref.dim %from, %c0 : memref<?x1x2xi32, strided<[?, ?, ?], offset: ?>>
  %copy = memref.alloc(%rows) : memref<?x1x2xi32>
  linalg.copy ins(%from : memref<?x1x2xi32, strided<[?, ?, ?], offset: ?>>) outs(%copy : memref<?x1x2xi32>)
  linalg.copy ins(%copy : memref<?x1x2xi32>) outs(%to : memref<?x1x2xi32, strided<[4, 4, 1], offset: 1>>)
  return
}
