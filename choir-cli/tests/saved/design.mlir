// Each operation of `aie` and `aiex` that is `Packed`, with values that tell its attributes apart.
aie.device(npu2) @inner {
}
aie.device(npu2) {
  %shim = aie.tile(0, 0)
  %memory = aie.tile(0, 1)
  %tile = aie.tile(0, 2)
  %words = aie.buffer(%tile) {sym_name = "words", address = 16384 : i32, mem_bank = 1 : i32} : memref<4xi32> = dense<3>
  %staged = aie.buffer(%memory) : memref<64xi32>
  %lock = aie.lock(%tile, 2)
  aie.objectfifo @in(%shim, {%tile dimensionsFromStream [<size = 2, stride = 1>, <size = 2, stride = 2>]}, 2 : i32)
      {via_DMA = true} : !aie.objectfifo<memref<4xi32>>
  aie.core(%tile) {
    aie.use_lock(%lock, Release, 1)
    aie.end
  } {stack_size = 2048 : i32, link_with = "kernel.o", dynamic_objfifo_lowering = true}
  aie.mem(%tile) {
    aie.dma(S2MM, 1) {loop = false, repeat_count = 2 : i32, sym_name = "twice"} [{
      aie.dma_bd(%words : memref<4xi32>)
    }]
    aie.end
  }
  aie.memtile_dma(%memory) {
    aie.dma_start(MM2S, 2, ^send, ^end, repeat_count = 3)
  ^send:
    aie.dma_bd(%staged : memref<64xi32>, 4, 10, [<size = 8, stride = 1>], [<const_pad_before = 1, const_pad_after = 1>])
        {bd_id = 5 : i32, packet = #aie.packet_info<pkt_type = 1, pkt_id = 6>}
    aie.next_bd ^end
  ^end:
    aie.end
  }
  aie.runtime_sequence @go(%x: memref<64xi32>) {
    %c8 = arith.constant 8 : i64
    aiex.npu.load_pdi {device_ref = @inner, id = 2 : i32, size = 12 : i32, address = 64 : ui64}
    aiex.configure @inner {
    }
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 4][1, 1, 2, %c8][0, 0, 16, 1])
        {metadata = @in, id = 3 : i64, issue_token = true, burst_length = 64 : i64} : memref<64xi32>
    aiex.npu.rtp_write(@words, 1, 7)
    aiex.npu.write32 {address = 8 : ui32, value = 9 : ui32, column = 1 : i32, row = 2 : i32}
    aiex.npu.maskwrite32 {address = 4 : ui32, value = 5 : ui32, mask = 7 : ui32, buffer = @words}
    aiex.npu.push_queue(1, 0, MM2S : 1) {issue_token = true, repeat_count = 4 : i32, bd_id = 6 : i32}
    aiex.npu.address_patch {addr = 118788 : ui32, arg_idx = 0 : i32, arg_plus = 16 : i32}
    aiex.npu.sync {column = 3 : i32, row = 0 : i32, direction = 1 : i32, channel = 0 : i32, column_num = 2 : i32, row_num = 1 : i32}
  }
}
