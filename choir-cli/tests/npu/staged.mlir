// No cores and no locks. One task fills a memory tile's buffer, and once that is done another empties it.

aie.device(npu1_1col) {
  %shim = aie.tile(0, 0)
  %memory = aie.tile(0, 1)
  %buffer = aie.buffer(%memory) : memref<8xi32>
  aie.flow(%shim, DMA : 0, %memory, DMA : 0)
  aie.flow(%memory, DMA : 0, %shim, DMA : 0)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.shim_dma_allocation @out(%shim, S2MM, 0)
  aie.runtime_sequence(%x: memref<8xi32>, %y: memref<8xi32>) {
    %fill = aiex.dma_configure_task(%memory, S2MM, 0) {
      aie.dma_bd(%buffer : memref<8xi32>, 0, 8)
      aie.end
    } {issue_token = true}
    aiex.dma_start_task(%fill)
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {metadata = @in, id = 0 : i64} : memref<8xi32>
    aiex.dma_await_task(%fill)
    %drain = aiex.dma_configure_task(%memory, MM2S, 0) {
      aie.dma_bd(%buffer : memref<8xi32>, 0, 8)
      aie.end
    }
    aiex.dma_start_task(%drain)
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 8][0, 0, 0, 1]) {metadata = @out, id = 1 : i64} : memref<8xi32>
    aiex.npu.dma_wait {symbol = @out}
  }
}
