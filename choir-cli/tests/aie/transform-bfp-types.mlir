// RUN: choir opt --aie-transform-bfp-types --split-input-file --verify-diagnostics %s | FileCheck %s --implicit-check-not bfp

// CHECK: memref.global @table : memref<4xi136>
// CHECK: func.func @first(%arg0: memref<2x4xi72, 2>) -> i72
// CHECK:   memref.load %arg0[%{{.*}}] : memref<2x4xi72, 2>
aie.device(npu2) {
  memref.global @table : memref<4x!aiex.bfp<"v16bfp16ebs16">>
  func.func @first(%blocks: memref<2x4x!aiex.bfp<"v8bfp16ebs8">, 2>) -> !aiex.bfp<"v8bfp16ebs8"> {
    %i = arith.constant 0 : index
    %block = memref.load %blocks[%i, %i] : memref<2x4x!aiex.bfp<"v8bfp16ebs8">, 2>
    return %block : !aiex.bfp<"v8bfp16ebs8">
  }
}

// -----

aie.device(npu1) {
  // expected-error@+2 {{Block type v8bfp16ebs8 is not supported in the specified model, npu1}}
  // expected-note@+1 {{Failed to convert}}
  func.func private @f(!aiex.bfp<"v8bfp16ebs8">)
}
