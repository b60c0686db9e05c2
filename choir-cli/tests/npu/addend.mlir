// A core adds a number from the sequence to each of eight words.

!one = memref<1xi32>
!view = !aie.objectfifosubview<!one>

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %tile = aie.tile(0, 2)
  %addend = aie.buffer(%tile) {sym_name = "addend"} : !one
  aie.objectfifo @in(%shim, {%tile}, 2 : i32) : !aie.objectfifo<!one>
  aie.objectfifo @out(%tile, {%shim}, 2 : i32) : !aie.objectfifo<!one>

  aie.core(%tile) {
    affine.for %i = 0 to 8 {
      %ins = aie.objectfifo.acquire @in(Consume, 1) : !view
      %outs = aie.objectfifo.acquire @out(Produce, 1) : !view
      %in = aie.objectfifo.subview.access %ins[0] : !view -> !one
      %out = aie.objectfifo.subview.access %outs[0] : !view -> !one
      linalg.add ins(%in, %addend : !one, !one) outs(%out : !one)
      aie.objectfifo.release @in(Consume, 1)
      aie.objectfifo.release @out(Produce, 1)
    }
    aie.end
  }

  aie.runtime_sequence(%x: memref<8xi32>, %y: memref<8xi32>) {
    aiex.npu.rtp_write(@addend, 0, 5)
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {metadata = @out, id = 1 : i64} : memref<8xi32>
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {metadata = @in, id = 0 : i64} : memref<8xi32>
    aiex.npu.dma_wait {symbol = @out}
  }
}
