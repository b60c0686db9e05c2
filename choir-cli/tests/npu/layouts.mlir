// No cores. Column 0 transposes 3x4 blocks and sends each twice. Column 1 pads rows.

aie.device(npu1_2col) {
  %shim0 = aie.tile(0, 0)
  %shim1 = aie.tile(1, 0)
  %memory0 = aie.tile(0, 1)
  %memory1 = aie.tile(1, 1)
  aie.objectfifo @in(%shim0, {%memory0, %memory1}, 2 : i32) : !aie.objectfifo<memref<12xi32>>
  aie.objectfifo @turned(%memory0 dimensionsToStream [<size = 4, stride = 1>, <size = 3, stride = 4>], {%shim0}, 2 : i32)
    {repeat_count = 2 : i32} : !aie.objectfifo<memref<12xi32>>
  aie.objectfifo.link [@in] -> [@turned] ([] [])
  aie.objectfifo @padded(%memory1 dimensionsToStream [<size = 3, stride = 4>, <size = 4, stride = 1>], {%shim1}, 2 : i32)
    {padDimensions = #aie<bd_pad_layout_array[<const_pad_before = 1, const_pad_after = 0>,
                                              <const_pad_before = 0, const_pad_after = 1>]>}
    : !aie.objectfifo<memref<20xi32>>
  aie.objectfifo.link [@in] -> [@padded] ([] [])

  aie.runtime_sequence(%x: memref<36xi32>, %turned: memref<72xi32>, %padded: memref<60xi32>) {
    // The fourth dimension takes the blocks in turn, as iterations of one descriptor.
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][3, 1, 1, 12][12, 0, 0, 1]) {metadata = @in, id = 0 : i64} : memref<36xi32>
    aiex.npu.dma_memcpy_nd(%turned[0, 0, 0, 0][1, 1, 1, 72][0, 0, 0, 1]) {metadata = @turned, id = 1 : i64} : memref<72xi32>
    aiex.npu.dma_memcpy_nd(%padded[0, 0, 0, 0][1, 1, 1, 60][0, 0, 0, 1]) {metadata = @padded, id = 1 : i64} : memref<60xi32>
    aiex.npu.dma_wait {symbol = @turned}
    aiex.npu.dma_wait {symbol = @padded}
  }
}
