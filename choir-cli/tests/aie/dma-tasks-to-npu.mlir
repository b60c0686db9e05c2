// RUN: choir opt --aie-dma-tasks-to-npu --split-input-file --verify-diagnostics %s | FileCheck %s

aie.device(npu2) {
  %shim = aie.tile(1, 0)
  %memory = aie.tile(1, 1)
  %core = aie.tile(1, 2)
  %image = aie.buffer(%memory) {address = 4096 : i32} : memref<64xi16>
  %full = aie.lock(%memory, 2)
  %local = aie.buffer(%core) {address = 2048 : i32} : memref<8xi32>
  aie.runtime_sequence(%unused: memref<4xi32>, %host: memref<1024xi32>) {
    // CHECK:      writebd {bd_id = 2 : i32, buffer_length = 8 : i32
    // CHECK-SAME:   d0_size = 8 : i32, d0_stride = 3 : i32
    // CHECK-SAME:   iteration_size = 2 : i32, iteration_stride = 99 : i32
    // CHECK-SAME:   next_bd = 5 : i32{{.*}}use_next_bd = 1
    // CHECK-NEXT: address_patch {addr = 33673284 : ui32, arg_idx = 1 : i32, arg_plus = 64 : i32}
    // CHECK-NEXT: writebd {bd_id = 5 : i32{{.*}}use_next_bd = 0
    // CHECK-NEXT: address_patch
    %gather = aiex.dma_configure_task(%shim, MM2S, 1) {
      aie.dma_bd(%host : memref<1024xi32>, 16, 8,
          [<size = 3, stride = 100>, <size = 1, stride = 0>, <size = 1, stride = 0>, <size = 8, stride = 4>]) {bd_id = 2 : i32}
      aie.next_bd ^rest
    ^rest:
      aie.dma_bd(%host : memref<1024xi32>, 0, 4) {bd_id = 5 : i32}
      aie.end
    } {issue_token = true, repeat_count = 2 : i32}
    // CHECK-NEXT: push_queue(1, 0, MM2S : 1) {bd_id = 2 : i32, issue_token = true, repeat_count = 2 : i32}
    aiex.dma_start_task(%gather)
    // CHECK-NEXT: sync {channel = 1 : i32, column = 1 : i32, column_num = 1 : i32, direction = 1 : i32, row = 0 : i32
    aiex.dma_await_task(%gather)

    // A memory tile counts words, and sees its own memory from 0x80000 and its own locks from 64.
    // CHECK-NEXT: writebd {bd_id = 24 : i32, buffer_length = 12 : i32, buffer_offset = 132098 : i32
    // CHECK-SAME:   d0_size = 2 : i32, d0_stride = 0 : i32, d0_zero_after = 0 : i32, d0_zero_before = 1 : i32
    // CHECK-SAME:   d1_size = 3 : i32, d1_stride = 3 : i32, d1_zero_after = 1 : i32
    // CHECK-SAME:   lock_acq_enable = 1 : i32, lock_acq_id = 66 : i32, lock_acq_val = -1 : i32
    %padded = aiex.dma_configure_task(%memory, MM2S, 1) {
      aie.use_lock(%full, AcquireGreaterEqual, 1)
      aie.dma_bd(%image : memref<64xi16>, 4, 24, [<size = 3, stride = 8>, <size = 4, stride = 1>],
          [<const_pad_before = 0, const_pad_after = 1>, <const_pad_before = 2, const_pad_after = 0>]) {bd_id = 24 : i32}
      aie.end
    }
    // CHECK-NEXT: writebd {bd_id = 0 : i32, buffer_length = 8 : i32, buffer_offset = 2048 : i32{{.*$}}
    // CHECK-NEXT: }
    %own = aiex.dma_configure_task(%core, S2MM, 0) { aie.dma_bd(%local : memref<8xi32>) {bd_id = 0 : i32}  aie.end }
  }
}

// -----

aie.device(npu1) {
  %shim = aie.tile(0, 0)
  aie.runtime_sequence(%a: memref<4xi32>) {
    // expected-note@+1 {{issue_token = true}}
    %task = aiex.dma_configure_task(%shim, MM2S, 0) { aie.dma_bd(%a : memref<4xi32>) {bd_id = 0 : i32}  aie.end }
    // expected-error@+1 {{would wait for ever}}
    aiex.dma_await_task(%task)
  }
}

// -----

aie.device(npu1) {
  %core = aie.tile(0, 2)
  %b = aie.buffer(%core) {address = 0 : i32} : memref<8xi32>
  aie.runtime_sequence() {
    // expected-error@+1 {{reaches byte 35 of a buffer of 32 bytes}}
    %task = aiex.dma_configure_task(%core, MM2S, 0) { aie.dma_bd(%b : memref<8xi32>, 1, 8) {bd_id = 0 : i32}  aie.end }
  }
}
