// RUN: choir opt --aie-txn-to-ctrl-packet %s | FileCheck %s --check-prefix PACKETS
// RUN: choir opt --aie-txn-to-ctrl-packet --aie-legalize-ctrl-packet %s | FileCheck %s --check-prefix LEGAL
// RUN: choir opt --aie-txn-to-ctrl-packet --aie-ctrl-packet-infer-tiles %s | FileCheck %s --check-prefix TILES
// RUN: choir opt --aie-txn-to-ctrl-packet --aie-legalize-ctrl-packet --aie-ctrl-packet-to-dma %s | FileCheck %s --check-prefix DMA
// RUN: choir opt --aie-txn-to-ctrl-packet --aie-legalize-ctrl-packet --aie-ctrl-packet-infer-tiles %s | choir translate --aie-ctrlpkt-to-bin --aie-output-binary=false | xargs | FileCheck %s --check-prefix WORDS
// RUN: (choir opt --aie-ctrl-packet-to-dma %s 2>&1 || true) | FileCheck %s --check-prefix LONG

// The tile that the write names is part of the packet's address.
// PACKETS: aiex.control_packet {address = 37749760 : ui32, data = array<i32: 1, 2, 3, 4, -5>, opcode = 0 : i32

// LEGAL:      {address = 37749760 : ui32, data = array<i32: 1, 2, 3, 4>,
// LEGAL-NEXT: {address = 37749776 : ui32, data = array<i32: -5>,
// LEGAL-NEXT: {address = 1048576 : ui32, length = 4 : i32, opcode = 1 : i32, stream_id = 3 : i32}
// LEGAL-NEXT: {address = 1048592 : ui32, length = 2 : i32, opcode = 1 : i32, stream_id = 3 : i32}

// TILES-DAG: aie.tile(1, 4) {controller_id = #aie.packet_info<pkt_type = 0, pkt_id = 30>}
// TILES-DAG: aie.tile(0, 1) {controller_id = #aie.packet_info<pkt_type = 1, pkt_id = 7>}

// A read sends only its two headers.
// DMA:      aie.runtime_sequence(%arg0: memref<1xi32>, %arg1: memref<?xi32>)
// DMA:      (%arg1[0, 0, 0, 0][1, 1, 1, 9][0, 0, 0, 1]) {{.*}} @ctrlpkt_col1_mm2s_chan1
// DMA-NEXT: aiex.npu.sync {channel = 1 : i32, column = 1 : i32
// DMA-NEXT: (%arg1[0, 0, 0, 9][1, 1, 1, 4][0, 0, 0, 1]) {{.*}} @ctrlpkt_col0_mm2s_chan0

// WORDS: {{^}}8000001E 00300400 00000001 00000002 00000003 00000004 8000001E 80000410 FFFFFFFB 80001007 03700000 80001007 03500010{{$}}

// LONG: has 6 words, and the limit is 4
// LONG: run `aie-legalize-ctrl-packet` first
aie.device(npu2) {
  %named = aie.tile(0, 1) {controller_id = #aie.packet_info<pkt_type = 1, pkt_id = 7>}
  memref.global "private" constant @words : memref<5xi32> = dense<[1, 2, 3, 4, -5]>
  aie.runtime_sequence(%data: memref<1xi32>) {
    %words = memref.get_global @words : memref<5xi32>
    aiex.npu.blockwrite(%words) {address = 1024 : ui32, column = 1 : i32, row = 4 : i32} : memref<5xi32>
    aiex.control_packet {address = 0x100000 : ui32, length = 6 : i32, opcode = 1 : i32, stream_id = 3 : i32}
  }
}
