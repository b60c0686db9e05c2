// The functions that the programs of several ranks share. A test appends them to the program.

func.func private @mgpuBarrier()
func.func private @printMemrefI32(memref<*xi32>)

// Element (i, j) is 100 * rank + 4 * i + j.
func.func private @count(%rank: index, %matrix: memref<4x4xi32>) {
  %host = memref.alloc() : memref<4x4xi32>
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 4 {
      %n = affine.apply affine_map<(i, j)[rank] -> (100 * rank + 4 * i + j)>(%i, %j)[%rank]
      %v = arith.index_cast %n : index to i32
      affine.store %v, %host[%i, %j] : memref<4x4xi32>
    }
  }
  gpu.memcpy %matrix, %host : memref<4x4xi32>, memref<4x4xi32>
  memref.dealloc %host : memref<4x4xi32>
  return
}

// Only rank 1 prints.
func.func private @show(%rank: index, %matrix: memref<4x4xi32>) {
  %c1 = arith.constant 1 : index
  %prints = arith.cmpi eq, %rank, %c1 : index
  scf.if %prints {
    %host = memref.alloc() : memref<16xi32>
    air.dma_memcpy_nd (%host[] [] [], %matrix[] [] []) : (memref<16xi32>, memref<4x4xi32>)
    %any = memref.cast %host : memref<16xi32> to memref<*xi32>
    func.call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  }
  return
}
