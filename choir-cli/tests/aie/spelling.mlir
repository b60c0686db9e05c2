// RUN: choir opt %s | choir opt --emit-bytecode | choir opt --mlir-print-op-generic | choir opt | FileCheck %s
// RUN: choir opt --aie-values-to-attributes %s | FileCheck %s --check-prefix OLDER
// RUN: choir opt --aie-values-to-attributes --aie-attributes-to-values %s | FileCheck %s --check-prefix AGAIN
// RUN: choir opt --aie-lower-set-lock %s | FileCheck %s --check-prefix PASS

aie.device(npu2) {
  %m = aie.tile(0, 1)
  %b = aie.buffer(%m) {sym_name = "b", aligned = false} : memref<64xi32>
  %l = aie.lock(%m, 3) {sym_name = "l"}
  %two = arith.constant 2 : i32
  %four = arith.constant 4 : i64
  aie.memtile_dma(%m) {
    // CHECK: aie.dma_start(MM2S, 0, ^bb1, ^bb2) {pad_value = -1 : i32}
    aie.dma_start(MM2S, 0, ^one, ^end) {pad_value = -1 : i32}
  ^one:
    // CHECK: aie.use_lock(%l, AcquireGreaterEqual, %c2_i32)
    // OLDER: aie.use_lock(%l, AcquireGreaterEqual, 2)
    // AGAIN: aie.use_lock(%l, AcquireGreaterEqual, %c2_i32)
    aie.use_lock(%l, AcquireGreaterEqual, %two)
    // CHECK: aie.dma_bd(%b : memref<64xi32> offset = %c2_i32 len = 5 sizes = [%c4_i64] strides = [3] pad [<const_pad_before = 1, const_pad_after = 0>]) {iteration = #aie.bd_iteration<size = 2, stride = 16, current = 1>}
    // OLDER: aie.dma_bd(%b : memref<64xi32>, 2, 5, [<size = 4, stride = 3>], [<const_pad_before = 1, const_pad_after = 0>])
    // AGAIN: aie.dma_bd(%b : memref<64xi32> offset = 2 len = 5 sizes = [4] strides = [3] pad [
    aie.dma_bd(%b : memref<64xi32> offset = %two len = 5 sizes = [%four] strides = [3]
        pad [<const_pad_before = 1, const_pad_after = 0>]) {iteration = #aie.bd_iteration<size = 2, stride = 16, current = 1>}
    aie.next_bd ^one
  ^end:
    aie.end
  }
  // CHECK: aie.runtime_sequence(%arg0: i32) attributes {emit_parameter_sync_preamble = false} {
  aie.runtime_sequence(%n: i32) attributes {emit_parameter_sync_preamble = false} {
    %zero = arith.constant 0 : i32
    %high = arith.constant -4 : i32
    // CHECK: aiex.npu.maskwrite32(%c2_i32, %c0_i32, %c-4_i32) : i32, i32, i32
    // OLDER: aiex.npu.maskwrite32 {address = 2 : ui32, mask = 4294967292 : ui32, value = 0 : ui32}
    aiex.npu.maskwrite32(%two, %zero, %high) : i32, i32, i32
    // CHECK: aiex.npu.push_queue(0, 0, S2MM : 1) bd_id %c2_i32 repeat %c0_i32 {issue_token = true} : i32, i32
    // OLDER: aiex.npu.push_queue(0, 0, S2MM : 1) {bd_id = 2 : i32, issue_token = true, repeat_count = 0 : i32}
    aiex.npu.push_queue(0, 0, S2MM : 1) bd_id %two repeat %zero {issue_token = true} : i32, i32
    // CHECK: aiex.npu.address_patch(%c2_i32 : i32) {addr = 8 : ui32, arg_idx = 0 : i32}
    // OLDER: aiex.npu.address_patch {addr = 8 : ui32, arg_idx = 0 : i32, arg_plus = 2 : i32}
    aiex.npu.address_patch(%two : i32) {addr = 8 : ui32, arg_idx = 0 : i32}
    // What is no constant stays a value.
    // CHECK: aiex.npu.rtp_write(@b, 1, %arg0) : i32
    // OLDER: aiex.npu.rtp_write(@b, 1, %arg0) : i32
    aiex.npu.rtp_write(@b, 1, %n) : i32
    // A pass answers in the file's spelling.
    // PASS: aiex.npu.write32(%c786480_i32, %c5_i32) {column = 0 : i32, row = 1 : i32} : i32, i32
    aiex.set_lock(%l, 5)
  }
}
