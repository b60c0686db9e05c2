// Arithmetic in `bf16`, rounding to it from `f64` in one step, and the host's printing of 16-bit floats.
memref.global "private" constant @doubles : memref<4xf64> = dense<[1.00390625, 1.003906250001, -1.011718749999, 0x7FF0000000000001]>
memref.global "private" @halves : memref<8xf16> = dense<[0.0, 0.327148, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %doubles = memref.get_global @doubles : memref<4xf64>
    %double = memref.load %doubles[%t] : memref<4xf64>
    %rounded = arith.truncf %double : f64 to bf16
    %factor = arith.constant 1.5 : bf16
    %product = arith.mulf %rounded, %factor : bf16
    // CHECK: 1.0000000 1.5000000
    // CHECK-NEXT: 1.0078125 1.5156250
    // CHECK-NEXT: -1.0078125 -1.5156250
    // CHECK-NEXT: nan {{-?}}nan
    gpu.printf "%.7f %.7f\n", %rounded, %product : bf16, bf16
    gpu.terminator
  }
  %halves = memref.get_global @halves : memref<8xf16>
  %all = vector.load %halves[%c0] : memref<8xf16>, vector<8xf16>
  // CHECK-NEXT: ( 0, 0.327148, 2,
  vector.print %all : vector<8xf16>
  return
}
