// RUN: choir opt --split-input-file --aie-insert-trace-flows --aie-values-to-attributes --verify-diagnostics %s | FileCheck %s

// CHECK:      aie.runtime_sequence(%arg0: memref<8xi32>, %arg1: i32, %arg2: memref<256xi8>)
// The timer, the header, the events 33, 26 and 9, the combination, the edge, the port, and then the control.
// CHECK-NEXT: address = 212992 : ui32, column = 1 : i32, row = 2 : i32, value = 31232 :
// CHECK-NEXT: address = 213204 : ui32, column = 1 : i32, row = 2 : i32, value = 2 :
// CHECK-NEXT: address = 213216 : ui32, column = 1 : i32, row = 2 : i32, value = 596513 :
// CHECK-NEXT: address = 214016 : ui32, column = 1 : i32, row = 2 : i32, value = 6684 :
// CHECK-NEXT: address = 214020 : ui32, column = 1 : i32, row = 2 : i32, value = 1 :
// CHECK-NEXT: address = 214024 : ui32, column = 1 : i32, row = 2 : i32, value = 68812800 :
// CHECK-NEXT: address = 261892 : ui32, column = 1 : i32, row = 2 : i32, value = 8704 :
// CHECK-NEXT: address = 213200 : ui32, column = 1 : i32, row = 2 : i32, value = 2038038529 :
// CHECK:      address = 82128 : ui32, column = 1 : i32, row = 2 : i32, value = 65536 :
// CHECK-NEXT: aiex.npu.writebd {bd_id = 15 : i32, buffer_length = 64 : i32
// CHECK-NEXT: aiex.npu.address_patch {addr = 119268 : ui32, arg_idx = 1 : i32, arg_plus = 0 : i32}
// CHECK-NEXT: aiex.npu.push_queue(0, 0, S2MM : 0) {bd_id = 15 : i32, issue_token = false
// CHECK:      address = 213068 : ui32, column = 0 : i32, row = 0 : i32, value = 127 :
// CHECK-NEXT: address = 213000 : ui32, column = 0 : i32, row = 0 : i32, value = 127 :
// CHECK-NEXT: aiex.npu.preempt
// CHECK-NEXT: address = 213064 : ui32, column = 0 : i32, row = 0 : i32, value = 126 :
// CHECK:      aie.packet_flow(2) {
// CHECK-NEXT:   aie.packet_source<%tile_1_2, Trace : 0>
// CHECK-NEXT:   aie.packet_dest<%shim_noc_tile_0_0, DMA : 0>
// CHECK:      aie.packet_flow(1) {
// CHECK-NEXT:   aie.packet_source<%tile_1_2, Trace : 1>
aie.device(npu2) {
  %shim = aie.tile(0, 0)
  %t = aie.tile(1, 2)
  aie.flow(%t, DMA : 0, %shim, DMA : 1)
  aie.trace @core(%t) {
    aie.trace.mode "Event-PC"
    aie.trace.event<"INSTR_EVENT_0"> label = "mine"
    aie.trace.event<CoreEventAIE2P::LOCK_STALL>
    aie.trace.event<"COMBO_EVENT_0">
    aie.trace.combo_event<0> <"ACTIVE"> AND_NOT <"LOCK_STALL">
    aie.trace.edge_event<1> event=<"LOCK_STALL"> trigger=FALLING
    aie.trace.port<5> port=DMA channel=1 direction=S2MM
    aie.trace.start broadcast=15
    aie.trace.stop broadcast=14
  }
  aie.trace @memory(%t) {
    aie.trace.packet id=1 type=mem
    aie.trace.start event=<"TRUE">
    aie.trace.stop event=<"NONE">
  }
  aie.runtime_sequence(%x: memref<8xi32>, %n: i32) {
    aie.trace.host_config {buffer_size = 256 : i32}
    aie.trace.start_config @core
    aie.trace.start_config @memory
    aiex.npu.preempt {level = 0 : ui8}
  }
}

// -----

// The trace follows the output, whose argument grows to hold it.
// CHECK: aie.runtime_sequence(%arg0: memref<72xi32>)
// CHECK: memref.reinterpret_cast %arg0 {{.*}} to memref<2x4xi32>
// CHECK: arg_idx = 0 : i32, arg_plus = 32 : i32
aie.device(npu2) {
  %t = aie.tile(0, 1)
  aie.trace @t(%t) {
    aie.trace.start broadcast=15
    aie.trace.stop broadcast=14
  }
  aie.runtime_sequence(%y: memref<2x4xi32>) {
    aie.trace.host_config {buffer_size = 256 : i32, reuse_output_buffer = true}
    aie.trace.start_config @t
  }
}

// -----

aie.device(npu2) {
  %t = aie.tile(0, 2)
  aie.trace @t(%t) {
    // expected-error@+1 {{unknown trace event}}
    aie.trace.event<"DMA_S2MM_0_START_TASK">
    aie.trace.start broadcast=15
    aie.trace.stop broadcast=14
  }
  aie.runtime_sequence() {
    aie.trace.host_config {buffer_size = 256 : i32}
    aie.trace.start_config @t
  }
}
