// RUN: choir opt --split-input-file --verify-diagnostics %s

aie.device(npu2_3col) {
  // expected-error@+1 {{column index (3) must be less than the number of columns in the device (3)}}
  %t = aie.tile(3, 2)
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 2)
  // expected-error@+1 {{has `lockID` 16, outside the [0:15] range}}
  %l = aie.lock(%t, 16)
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 2)
  // expected-error@+1 {{has `init` 64, outside the [0:63] range}}
  %l = aie.lock(%t) {init = 64 : i32}
}

// -----

aie.device(npu1) {
  %t = arith.constant 0 : index
  // expected-error@+1 {{needs the result of an `aie.tile`}}
  %l = aie.lock(%t)
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 2)
  // expected-error@+1 {{uses DMA channel 2, but tile (0, 2) has channels 0 to 1}}
  aie.mem(%t) { aie.dma(S2MM, 2) []  aie.end }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 2)
  %b = aie.buffer(%t) : memref<1024xi32>
  // expected-error@+1 {{Size 0 exceeds the [0:255] range}}
  aie.mem(%t) { aie.dma(S2MM, 0) [{ aie.dma_bd(%b : memref<1024xi32>, 0, 512, [<size = 2, stride = 300>, <size = 256, stride = 1>]) }]  aie.end }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 2)
  // expected-error@+1 {{source bundle West not supported on tile (0, 2)}}
  aie.switchbox(%t) { aie.connect<West : 0, DMA : 0> }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 2)
  // expected-error@+1 {{has `ID` 32, outside the [0:31] range}}
  aie.packet_flow(32) { aie.packet_source<%t, DMA : 0> }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%t, MM2S, 0)
  aie.runtime_sequence(%a: memref<?xi16>) {
    // expected-error@+1 {{Size 3 exceeds the [1:64] range. It is 65}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][65, 1, 1, 4][4, 0, 0, 1]) {id = 0 : i64, metadata = @in} : memref<?xi16>
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%t, MM2S, 0)
  aie.runtime_sequence(%a: memref<?xi16>) {
    // expected-error@+1 {{Stride 1 exceeds the [1:1048576] range. It is 1048577 words}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 2, 4][0, 0, 2097154, 1]) {id = 0 : i64, metadata = @in} : memref<?xi16>
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%t, MM2S, 0)
  aie.runtime_sequence(%a: memref<?xi16>) {
    // expected-error@+1 {{inner-most dim stride must be 1}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 2]) {id = 0 : i64, metadata = @in} : memref<?xi16>
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%t, MM2S, 0)
  aie.runtime_sequence(%a: memref<?xi16>) {
    // expected-error@+1 {{Length in words exceeds the [0:4294967295] range}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 9000000000000000000, 4, 4][0, 2, 4, 1]) {id = 0 : i64, metadata = @in} : memref<?xi16>
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%t, MM2S, 0)
  aie.runtime_sequence(%a: memref<?xi16>) {
    // expected-error@+1 {{uses BD 16, but MM2S channel 0 of tile (0, 0) runs only BDs 0 to 15}}
    aiex.npu.dma_memcpy_nd(%a[0, 0, 0, 0][1, 1, 1, 4][0, 0, 0, 1]) {id = 16 : i64, metadata = @in} : memref<?xi16>
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%t, MM2S, 0)
  aie.runtime_sequence(%a: memref<?xi16>) {
    // expected-error@+1 {{outside the [0:255] range}}
    aiex.npu.push_queue(0, 0, S2MM : 0) {bd_id = 0 : i32, issue_token = true, repeat_count = 256 : i32}
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%t, MM2S, 0)
  aie.runtime_sequence(%a: memref<?xi16>) {
    // expected-error@+1 {{row index (6) must be less than the number of rows in the device (6)}}
    aiex.npu.write32 {address = 0 : ui32, value = 0 : ui32, column = 0 : i32, row = 6 : i32}
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%t, MM2S, 0)
  aie.runtime_sequence(%a: memref<?xi16>) {
    // expected-error@+1 {{needs both `column` and `row`}}
    aiex.npu.write32 {address = 0 : ui32, value = 0 : ui32, column = 1 : i32}
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 0)
  aie.shim_dma_allocation @in(%t, MM2S, 0)
  aie.runtime_sequence(%a: memref<?xi16>) {
    // expected-error@+1 {{writes, so it needs `data`}}
    aiex.control_packet {address = 0 : ui32, opcode = 0 : i32, stream_id = 0 : i32}
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 2)
  // expected-error@+1 {{is accessed outside of a tile}}
  %b = aie.buffer(%t) : memref<i32>
  func.func @peek() {
    // expected-note@+1 {{pass the value as an argument}}
    %value = memref.load %b[] : memref<i32>
    return
  }
}

// -----

aie.device(npu1) {
  %t = aie.tile(0, 2)
  %l = aie.lock(%t)
  aie.mem(%t) {
    // expected-error@+1 {{a BD acquires one and releases one}}
    aie.use_lock(%l, Release, 1)
    aie.use_lock(%l, Release, 2)
    aie.end
  }
}

// -----

aie.device(npu1) {
  %from = aie.tile(0, 2)
  %to = aie.tile(0, 3)
  aie.objectfifo @f(%from, {%to}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  %takes = arith.constant dense<1> : tensor<2xi32>
  %gives = arith.constant dense<1> : tensor<3xi32>
  %length = arith.constant 4 : index
  func.func private @work()
  // expected-error@+1 {{has patterns of 2 and 3 steps}}
  aie.objectfifo.register_process @f(Produce, %takes : tensor<2xi32>, %gives : tensor<3xi32>, @work, %length)
}
