// RUN: choir opt --aie-coalesce-write32s=min-writes-to-coalesce=3 %s | FileCheck %s

// CHECK-NOT: @old
// CHECK:     @[[SORTED:.*]] : memref<3xi32> = dense<[4863, 2, 3]>
// CHECK:     @[[PATCHED:.*]] : memref<2xi32> = dense<[7, 9]>
aie.device(npu1) {
  memref.global "private" constant @old : memref<2xi32> = dense<[7, 8]>
  aie.runtime_sequence() {
    // CHECK:      memref.get_global @[[SORTED]]
    // CHECK-NEXT: aiex.npu.blockwrite(%{{.*}}) {address = 118784 : ui32}
    aiex.npu.write32 {address = 0x1D008 : ui32, value = 3 : ui32}
    aiex.npu.write32 {address = 0x1D000 : ui32, value = 0x1234 : ui32}
    aiex.npu.write32 {address = 0x1D004 : ui32, value = 2 : ui32}
    aiex.npu.maskwrite32 {address = 0x1D000 : ui32, mask = 0xFF : ui32, value = 0xFF : ui32}
    // Two pushes to a queue are two tasks.
    // CHECK-NEXT: aiex.npu.write32 {address = 119300
    // CHECK-NEXT: aiex.npu.write32 {address = 119300
    aiex.npu.write32 {address = 0x1D204 : ui32, value = 0 : ui32}
    aiex.npu.write32 {address = 0x1D204 : ui32, value = 0 : ui32}
    // Too few to join, and a lock parts them from the rest.
    // CHECK-NEXT: aiex.npu.write32 {address = 2097152
    // CHECK-NEXT: aiex.npu.write32 {address = 2097156
    // CHECK-NEXT: aiex.npu.write32 {address = 2224128
    aiex.npu.write32 {address = 0x200000 : ui32, value = 1 : ui32}
    aiex.npu.write32 {address = 0x200004 : ui32, value = 2 : ui32}
    aiex.npu.write32 {address = 0x21F000 : ui32, value = 1 : ui32}
    // CHECK-NEXT: memref.get_global @[[PATCHED]]
    // CHECK-NEXT: aiex.npu.blockwrite(%{{.*}}) {address = 2097160 : ui32}
    // CHECK-NEXT: }
    %old = memref.get_global @old : memref<2xi32>
    aiex.npu.blockwrite(%old) {address = 0x200008 : ui32} : memref<2xi32>
    aiex.npu.write32 {address = 0x20000C : ui32, value = 9 : ui32}
  }
}
