// RUN: choir opt --split-input-file --verify-diagnostics %s

aie.device(npu2) {
  aie.runtime_sequence() {
    %c = arith.constant 0 : i32
    // expected-error@+1 {{takes 2 values, for address, value, and has 1}}
    aiex.npu.write32(%c) : i32
  }
}

// -----

aie.device(npu2) {
  aie.runtime_sequence() {
    // expected-error@+1 {{requires attribute 'value', or a value}}
    aiex.npu.write32 {address = 0 : ui32}
  }
}

// -----

aie.device(npu2) {
  aie.runtime_sequence() {
    %c = arith.constant 0 : i32
    // expected-error@+1 {{has `value` both as a value and as an attribute}}
    aiex.npu.write32(%c, %c) {value = 1 : ui32} : i32, i32
  }
}

// -----

aie.device(npu2) {
  aie.runtime_sequence() {
    %c = arith.constant 16 : i32
    // expected-error@+1 {{uses BD 16}}
    aiex.npu.push_queue(0, 0, MM2S : 0) bd_id %c repeat %c {issue_token = false} : i32, i32
  }
}

// -----

aie.device(npu2) {
  aie.bd_chain @c(%x: memref<8xi32>) {
    // expected-error@+1 {{the same number of sizes (2) and strides (1)}}
    aie.dma_bd(%x : memref<8xi32> sizes = [2, 4] strides = [1])
    aie.end
  }
}

// -----

aie.device(npu2) {
  // expected-error@+1 {{does not match the tile type at coordinates (0, 2)}}
  %t = aie.logical_tile<MemTile>(0, 2)
}

// -----

aie.device(npu2) {
  %t = aie.logical_tile<MemTile>(?, ?)
  // expected-error@+1 {{exists in a core tile}}
  aie.core(%t) { aie.end }
}

// -----

aie.device(npu2) {
  %m = aie.tile(0, 1)
  aie.memtile_dma(%m) {
    // expected-error@+1 {{only supported on MM2S}}
    aie.dma_start(S2MM, 0, ^end, ^end) {pad_value = 1 : i32}
  ^end:
    aie.end
  }
}

// -----

aie.device(npu2) {
  %s = aie.tile(0, 0)
  aie.runtime_sequence() {
    // expected-error@+1 {{has no DMA channel reset}}
    aiex.dma_channel_reset(%s, S2MM, 0)
  }
}

// -----

aie.device(npu2) {
  %t = aie.tile(0, 2)
  aie.core(%t) {
    // expected-error@+1 {{unknown parameter 'absent'}}
    %p = aiex.read_scratchpad_parameter @absent : i32
    aie.end
  }
}

// -----

aie.device(npu2) {
  aie.runtime_sequence() {
    // expected-error@+1 {{a multiple of 4 from 4 to 128}}
    aiex.npu.create_scratchpad {size = 132 : ui32}
  }
}

// -----

aie.device(npu2) {
  %t = aie.tile(0, 2)
  aie.trace @t(%t) {
    // expected-error@+1 {{is not valid for core tile}}
    aie.trace.event<MemTileEventAIE2P::TRUE>
  }
}

// -----

aie.device(npu2) {
  %t = aie.tile(0, 2)
  aie.trace @t(%t) {
    // expected-error@+1 {{invalid stream switch port}}
    aie.trace.port<0> port=DMA channel=2 direction=S2MM
  }
}

// -----

aie.device(npu2) {
  %a = aie.tile(0, 2)
  %b = aie.tile(0, 3)
  // expected-error@+1 {{must be an integer multiple}}
  aie.objectfifo @f(%a, {%b}, 2 : i32) : !aie.objectfifo<memref<8xi32>> -> !aie.objectfifo<memref<3xi32>>
}
