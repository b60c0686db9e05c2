// No cores. Control packets fill a memory tile's buffer, and a task there sends it to the sixth argument.

aie.device(npu2_1col) {
  %shim = aie.tile(0, 0)
  %memory = aie.tile(0, 1)
  %buffer = aie.buffer(%memory) {address = 256 : i32, sym_name = "buffer"} : memref<6xi32>
  aie.flow(%memory, DMA : 0, %shim, DMA : 0)
  aie.shim_dma_allocation @out(%shim, S2MM, 0)

  aie.runtime_sequence(%a: memref<1xi32>, %b: memref<1xi32>, %c: memref<1xi32>, %d: memref<1xi32>, %e: memref<1xi32>, %y: memref<6xi32>) {
    aiex.control_packet {address = 0x100100 : ui32, opcode = 0 : i32, stream_id = 0 : i32, data = array<i32: 9, 8, 7, 6, 5, 4>}
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 6][0, 0, 0, 1]) {metadata = @out, id = 1 : i64} : memref<6xi32>
    %task = aiex.dma_configure_task(%memory, MM2S, 0) {
      aie.dma_bd(%buffer : memref<6xi32>, 0, 6)
      aie.end
    } {issue_token = true}
    aiex.dma_start_task(%task)
    aiex.dma_await_task(%task)
    aiex.npu.dma_wait {symbol = @out}
  }
}
