// `math.fpowi` with exponents that the base's type cannot hold.
func.func @main() {
  %c1 = arith.constant 1 : index
  %odd = arith.constant 16777217 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %minus_one = arith.constant -1.0 : f32
    %sign = math.fpowi %minus_one, %odd : f32, i32
    // (1 - 2^-24)^(2^30 + 63) is 1.60380e-28, and 1.60381e-28 without the 63.
    %almost_one = arith.constant 0xBF7FFFFF : f32
    %large = arith.constant 1073741887 : i32
    %small = math.fpowi %almost_one, %large : f32, i32
    // CHECK: -1.0 -1.60380e-28
    gpu.printf "%.1f %.5e\n", %sign, %small : f32, f32

    %halves = arith.constant dense<[-1.0, 2.0]> : vector<2xf16>
    %exponents = arith.constant dense<[2049, -3]> : vector<2xi32>
    %powers = math.fpowi %halves, %exponents : vector<2xf16>, vector<2xi32>
    %first = vector.extract %powers[0] : f16 from vector<2xf16>
    %second = vector.extract %powers[1] : f16 from vector<2xf16>
    %double = arith.constant -1.0 : f64
    %huge = arith.constant -9007199254740993 : i64
    %third = math.fpowi %double, %huge : f64, i64
    // CHECK-NEXT: -1.000 0.125 -1.000
    gpu.printf "%.3f %.3f %.3f\n", %first, %second, %third : f16, f16, f64
    gpu.terminator
  }
  return
}
