// Each block brings a row to L2, and its herd writes that out backwards.
func.func @mirror(%rows: memref<?x4xf32>, %mirrored: memref<?x4xf32>) {
  %c0 = arith.constant 0 : index
  %count = memref.dim %rows, %c0 : memref<?x4xf32>
  air.launch (%row) in (%n = %count) args(%in = %rows, %out = %mirrored) : memref<?x4xf32>, memref<?x4xf32> {
    %c4 = arith.constant 4 : index
    %tile = memref.alloc() : memref<4xf32, 1>
    air.dma_memcpy_nd (%tile[] [] [], %in[%row, 0] [4] [1]) : (memref<4xf32, 1>, memref<?x4xf32>)
    air.herd tile (%x) in (%nx = %c4) args(%r = %row, %t = %tile, %o = %out) : index, memref<4xf32, 1>, memref<?x4xf32> {
      %0 = affine.load %t[3 - symbol(%x)] : memref<4xf32, 1>
      memref.store %0, %o[%r, %x] : memref<?x4xf32>
    }
  }
  return
}

// It copies the row as rank `%to` has it.
func.func @fetch(%row: memref<4xf32, #air.symmetric_heap>, %from: index, %to: index, %bases: memref<?xindex>, %copy: memref<4xf32>) {
  air.segment args(%r = %row, %f = %from, %t = %to, %b = %bases, %c = %copy) : memref<4xf32, #air.symmetric_heap>, index, index, memref<?xindex>, memref<4xf32> {
    %theirs = air.translate %r, %f, %t, %b : memref<4xf32, #air.symmetric_heap>, memref<?xindex>
    air.dma_memcpy_nd (%c[] [] [], %theirs[] [] []) : (memref<4xf32>, memref<4xf32, #air.symmetric_heap>)
  }
  return
}
