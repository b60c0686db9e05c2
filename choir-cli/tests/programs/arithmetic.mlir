// The math, vector, complex and index dialects, on values that the compiler cannot see.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = gpu.alloc host_shared () : memref<2x2xf32>
  %start = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : vector<2x2xf32>
  vector.transfer_write %start, %m[%c0, %c0] : vector<2x2xf32>, memref<2x2xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %zero = arith.constant 0.0 : f32
    %two = memref.load %m[%c0, %c1] : memref<2x2xf32>
    %three = memref.load %m[%c1, %c0] : memref<2x2xf32>
    %exp = math.exp %two : f32
    %tanh = math.tanh %two : f32
    %erf = math.erf %two : f32
    %power = math.powf %two, %three : f32
    %angle = math.atan2 %two, %three : f32
    %root = math.rsqrt %two : f32
    %rest = arith.remf %three, %two : f32
    // CHECK: 7.389 0.964 0.995 8.000 0.588 0.707 1.000
    gpu.printf "%.3f %.3f %.3f %.3f %.3f %.3f %.3f\n", %exp, %tanh, %erf, %power, %angle, %root, %rest : f32, f32, f32, f32, f32, f32, f32

    %n = arith.fptosi %three : f32 to i32
    %cubed = math.ipowi %n, %n : i32
    %eight = math.fpowi %two, %n : f32, i32
    %sin, %cos = math.sincos %two : f32
    %clamped = math.clampf %eight to [%two, %three] : f32
    // CHECK-NEXT: 27 8 0.909 -0.416 3
    gpu.printf "%d %g %.3f %.3f %g\n", %cubed, %eight, %sin, %cos, %clamped : i32, f32, f32, f32, f32

    %tiny = arith.constant 1.0e-40 : f32
    %subnormal = arith.mulf %tiny, %two : f32
    %pair = vector.from_elements %two, %subnormal : vector<2xf32>
    %normal = math.isnormal %pair : vector<2xf32>
    %yes, %no = vector.to_elements %normal : vector<2xi1>
    // CHECK-NEXT: 1 0
    gpu.printf "%d %d\n", %yes, %no : i1, i1

    %z = complex.create %two, %three : complex<f32>
    %square = complex.mul %z, %z : complex<f32>
    %real = complex.re %square : complex<f32>
    %up = index.ceildivs %sx, %c1
    // CHECK-NEXT: -5 1
    gpu.printf "%g %d\n", %real, %up : f32, index

    %a = vector.transfer_read %m[%c0, %c0], %zero : memref<2x2xf32>, vector<2x2xf32>
    %edge = vector.transfer_read %m[%c1, %c1], %zero : memref<2x2xf32>, vector<4xf32>
    %product = vector.contract {
        indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
        iterator_types = ["parallel", "parallel", "reduction"]
    } %a, %a, %a : vector<2x2xf32>, vector<2x2xf32> into vector<2x2xf32>
    %total = vector.multi_reduction <add>, %a, %zero [0, 1] : vector<2x2xf32> to f32
    %last = vector.reduction <add>, %edge : vector<4xf32> into f32
    // CHECK-NEXT: 10 4
    gpu.printf "%g %g\n", %total, %last : f32, f32
    %turned = vector.transpose %product, [1, 0] : vector<2x2xf32> to vector<2x2xf32>
    %roots = math.absf %turned : vector<2x2xf32>
    vector.transfer_write %roots, %m[%c0, %c0] : vector<2x2xf32>, memref<2x2xf32>
    gpu.terminator
  }
  %result = vector.load %m[%c0, %c0] : memref<2x2xf32>, vector<2xf32>
  // CHECK-NEXT: ( 8, 18 )
  vector.print %result : vector<2xf32>
  %base = arith.constant 2 : i32
  %corner = memref.load %m[%c0, %c0] : memref<2x2xf32>
  %exponent = arith.fptosi %corner : f32 to i32
  %raised = math.ipowi %base, %exponent : i32
  // CHECK-NEXT: 256
  vector.print %raised : i32
  return
}
