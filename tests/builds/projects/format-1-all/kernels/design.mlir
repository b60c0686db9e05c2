// A core that adds to each number the sum of those before it, and two sequences.

!chunk = memref<4xi32>
!view = !aie.objectfifosubview<!chunk>

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %tile = aie.tile(0, 2)
  aie.objectfifo @in(%shim, {%tile}, 2 : i32) : !aie.objectfifo<!chunk>
  aie.objectfifo @out(%tile, {%shim}, 2 : i32) : !aie.objectfifo<!chunk>

  aie.core(%tile) {
    %zero = arith.constant 0 : i32
    cf.br ^again(%zero : i32)
  ^again(%before: i32):
    %ins = aie.objectfifo.acquire @in(Consume, 1) : !view
    %outs = aie.objectfifo.acquire @out(Produce, 1) : !view
    %in = aie.objectfifo.subview.access %ins[0] : !view -> !chunk
    %out = aie.objectfifo.subview.access %outs[0] : !view -> !chunk
    %after = affine.for %i = 0 to 4 iter_args(%sum = %before) -> i32 {
      %x = memref.load %in[%i] : !chunk
      %next = arith.addi %sum, %x : i32
      memref.store %next, %out[%i] : !chunk
      affine.yield %next : i32
    }
    aie.objectfifo.release @in(Consume, 1)
    aie.objectfifo.release @out(Produce, 1)
    cf.br ^again(%after : i32)
  }

  aie.runtime_sequence @scan(%x: memref<?xi32>, %y: memref<12xi32>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 12][0, 0, 0, 1]) {metadata = @in, id = 0 : i64} : memref<?xi32>
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 12][0, 0, 0, 1]) {metadata = @out, id = 1 : i64} : memref<12xi32>
    aiex.npu.dma_wait {symbol = @out}
  }

  aie.runtime_sequence @starve(%y: memref<12xi32>) {
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 12][0, 0, 0, 1]) {metadata = @out, id = 1 : i64} : memref<12xi32>
    aiex.npu.dma_wait {symbol = @out}
  }
}
