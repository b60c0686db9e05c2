// One core passes numbers to its neighbour, which holds three at a time and gives their sum.

!one = memref<1xi32>
!view = !aie.objectfifosubview<!one>

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %first = aie.tile(0, 2)
  %second = aie.tile(0, 3)
  aie.objectfifo @in(%shim, {%first}, 2 : i32) : !aie.objectfifo<!one>
  aie.objectfifo @shared(%first, {%second}, 5 : i32) : !aie.objectfifo<!one>
  aie.objectfifo @out(%second, {%shim}, 3 : i32) : !aie.objectfifo<!one>
  %0 = arith.constant 0 : index

  aie.core(%first) {
    affine.for %i = 0 to 16 {
      %ins = aie.objectfifo.acquire @in(Consume, 1) : !view
      %in = aie.objectfifo.subview.access %ins[0] : !view -> !one
      // Whether it is passed on depends on the data.
      %x = memref.load %in[%0] : !one
      %odd = arith.trunci %x : i32 to i1
      scf.if %odd {
        %outs = aie.objectfifo.acquire @shared(Produce, 1) : !view
        %out = aie.objectfifo.subview.access %outs[0] : !view -> !one
        memref.copy %in, %out : !one to !one
        aie.objectfifo.release @shared(Produce, 1)
      }
      aie.objectfifo.release @in(Consume, 1)
    }
    aie.end
  }

  aie.core(%second) {
    affine.for %i = 0 to 6 {
      %ins = aie.objectfifo.acquire @shared(Consume, 3) : !view
      %outs = aie.objectfifo.acquire @out(Produce, 1) : !view
      %a = aie.objectfifo.subview.access %ins[0] : !view -> !one
      %b = aie.objectfifo.subview.access %ins[1] : !view -> !one
      %c = aie.objectfifo.subview.access %ins[2] : !view -> !one
      %out = aie.objectfifo.subview.access %outs[0] : !view -> !one
      linalg.add ins(%a, %b : !one, !one) outs(%out : !one)
      linalg.add ins(%out, %c : !one, !one) outs(%out : !one)
      aie.objectfifo.release @shared(Consume, 1)
      aie.objectfifo.release @out(Produce, 1)
    }
    aie.end
  }

  aie.runtime_sequence(%x: memref<16xi32>, %y: memref<6xi32>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 16][0, 0, 0, 1]) {metadata = @in, id = 0 : i64} : memref<16xi32>
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 6][0, 0, 0, 1]) {metadata = @out, id = 1 : i64} : memref<6xi32>
    aiex.npu.dma_wait {symbol = @out}
  }
}
