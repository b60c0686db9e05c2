// RUN: choir opt --aie-dma-to-npu %s | choir translate --aie-npu-to-binary --aie-output-binary=false | xargs | FileCheck %s

aie.device(npu2) {
  %shim = aie.tile(1, 0) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 15>}
  %core = aie.tile(1, 3)
  %parameters = aie.buffer(%core) {address = 1024 : i32, sym_name = "parameters"} : memref<4xi32>
  aie.shim_dma_allocation @out(%shim, S2MM, 1)
  aie.runtime_sequence(%unused: memref<4xi32>, %host: memref<4096xi16>) {
    // 24 words, with wraps 4 and 2, steps 1, 16 and 64, 5 runs 256 words apart, and bursts of 128 bytes.
    // CHECK: 00000001 00000000 0201D060 00000030 00000018 00000000 00000000 00400000 4020000F 0200003F 004000FF 02000000
    // CHECK-SAME: 00000081 00000030 00000000 00000000 00000000 00000000 0201D064 00000000 00000001 00000000 00000044 00000000
    // CHECK-SAME: 00000003 00000000 0201D208 00000000 00000F00 00001F00 0000001C
    // CHECK-SAME: 00000000 00000000 0201D20C 00000000 80040003 00000018
    aiex.npu.dma_memcpy_nd(%host[0, 0, 1, 2][5, 3, 2, 8][512, 128, 32, 1])
        {id = 3 : i64, metadata = @out, burst_length = 128 : i64} : memref<4096xi16>
    // CHECK-SAME: 00000080 00000010 00010000 01010100
    aiex.npu.dma_wait {symbol = @out}
    // CHECK-SAME: 00000000 00000000 0230040C 00000000 FFFFFFFE 00000018
    aiex.npu.rtp_write(@parameters, 3, -2)
    // A memory tile's queue takes six bits of BD, and its descriptors have a third wrap.
    // CHECK-SAME: 00000000 00000000 001A063C 00000000 0001002F 00000018
    aiex.npu.push_queue(0, 1, MM2S : 1) {bd_id = 47 : i32, issue_token = false, repeat_count = 1 : i32}
    // CHECK-SAME: 001A05E0 00000030 00000040 00020000 00040000 00080001 00100007 00000000 00000000 8141FF40
    aiex.npu.writebd {column = 0 : i32, row = 1 : i32, bd_id = 47 : i32, buffer_length = 64 : i32, valid_bd = 1 : i32,
        buffer_offset = 131072 : i32, d0_size = 2 : i32, d0_stride = 0 : i32, d1_size = 4 : i32, d1_stride = 1 : i32,
        d2_size = 8 : i32, d2_stride = 7 : i32, lock_acq_enable = 1 : i32, lock_acq_id = 64 : i32,
        lock_acq_val = -1 : i32, lock_rel_id = 65 : i32, lock_rel_val = 1 : i32, next_bd = 0 : i32,
        use_next_bd = 0 : i32, enable_packet = 0 : i32, packet_id = 0 : i32, packet_type = 0 : i32,
        out_of_order_id = 0 : i32, iteration_current = 0 : i32, iteration_size = 0 : i32, iteration_stride = 0 : i32,
        d0_zero_before = 0 : i32, d1_zero_before = 0 : i32, d2_zero_before = 0 : i32, d0_zero_after = 0 : i32,
        d1_zero_after = 0 : i32, d2_zero_after = 0 : i32}
  }
}
