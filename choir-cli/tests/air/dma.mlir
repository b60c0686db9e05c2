// The host's DMA between three ranks.

func.func private @release(%matrix: memref<4x4xi32>) {
  memref.dealloc %matrix : memref<4x4xi32>
  return
}

func.func @main() {
  %c3 = arith.constant 3 : index
  air.rank (%r) in (%n = %c3) {
    %a = memref.alloc() {air.symmetric} : memref<4x4xi32>
    %rows = arith.constant 4 : index
    %b = memref.alloc(%rows) : memref<?x4xi32, #air.symmetric_heap>
    %own = gpu.alloc () : memref<4x4xi32>
    func.call @count(%r, %a) : (index, memref<4x4xi32>) -> ()
    func.call @mgpuBarrier() : () -> ()

    // CHECK: [200, 201, 202, 203, 204, 205, 206, 207, 208, 209, 210, 211, 212, 213, 214, 215]
    air.dma_memcpy_nd (%own[] [] [], %a[] [] []) {src_rank = 2} : (memref<4x4xi32>, memref<4x4xi32>)
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()

    // A column of rank 0's becomes a row, and the middle of this rank's own is copied backwards.
    // CHECK: [200, 201, 202, 203, 2, 6, 10, 14, 208, 209, 210, 211, 110, 109, 106, 105]
    air.dma_memcpy_nd (%own[1, 0] [4] [1], %a[0, 2] [4] [4]) {src_rank = 0} : (memref<4x4xi32>, memref<4x4xi32>)
    air.dma_memcpy_nd (%own[3, 3] [4] [-1], %a[1, 1] [2, 2] [4, 1]) {src_rank = 1} : (memref<4x4xi32>, memref<4x4xi32>)
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()

    // Each rank writes a column of rank 1's, and rank 0 copies the last one there from rank 2.
    // CHECK: [0, 100, 200, 212, 1, 101, 201, 213, 2, 102, 202, 214, 3, 103, 203, 215]
    air.dma_memcpy_nd (%b[0, %r] [4] [4], %a[0, 0] [4] [1]) {dst_rank = 1} : (memref<?x4xi32, #air.symmetric_heap>, memref<4x4xi32>)
    %c0 = arith.constant 0 : index
    %is_first = arith.cmpi eq, %r, %c0 : index
    scf.if %is_first {
      air.dma_memcpy_nd (%b[0, 3] [4] [4], %a[3, 0] [4] [1]) {dst_rank = 1, src_rank = 2} : (memref<?x4xi32, #air.symmetric_heap>, memref<4x4xi32>)
    }
    func.call @mgpuBarrier() : () -> ()
    air.dma_memcpy_nd (%own[] [] [], %b[] [] []) : (memref<4x4xi32>, memref<?x4xi32, #air.symmetric_heap>)
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()

    func.call @release(%a) : (memref<4x4xi32>) -> ()
    memref.dealloc %b : memref<?x4xi32, #air.symmetric_heap>
  }
  return
}
