// Fills with elements of 1 and 8 bytes, and fills and copies through strided views.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %byte = arith.constant 7 : i8
  %half = arith.constant 0.5 : f64
  %nine = arith.constant 9.0 : f64
  %bytes = gpu.alloc () : memref<3xi8>
  %grid = gpu.alloc () : memref<3x4xf64>
  gpu.memset %bytes, %byte : memref<3xi8>, i8
  %filled = gpu.memset async %grid, %half : memref<3x4xf64>, f64
  %column = memref.subview %grid[0, 3][3, 1][1, 1] : memref<3x4xf64> to memref<3xf64, strided<[4], offset: 3>>
  %marked = gpu.memset async [%filled] %column, %nine : memref<3xf64, strided<[4], offset: 3>>, f64

  %patch = memref.alloc() : memref<2x2xf64>
  %values = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : vector<2x2xf64>
  vector.transfer_write %values, %patch[%c0, %c0] : vector<2x2xf64>, memref<2x2xf64>
  %corner = memref.subview %grid[1, 1][2, 2][1, 1] : memref<3x4xf64> to memref<2x2xf64, strided<[4, 1], offset: 5>>
  %patched = gpu.memcpy async [%marked] %corner, %patch : memref<2x2xf64, strided<[4, 1], offset: 5>>, memref<2x2xf64>
  gpu.wait [%patched]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %three = vector.load %bytes[%c0] : memref<3xi8>, vector<3xi8>
    %sum = vector.reduction <add>, %three : vector<3xi8> into i8
    %float = arith.sitofp %sum : i8 to f64
    memref.store %float, %grid[%c0, %c0] : memref<3x4xf64>
    gpu.terminator
  }

  %host = memref.alloc() : memref<4x3xf64>
  %turned = memref.transpose %host (i, j) -> (j, i) : memref<4x3xf64> to memref<3x4xf64, strided<[1, 3]>>
  gpu.memcpy %turned, %grid : memref<3x4xf64, strided<[1, 3]>>, memref<3x4xf64>
  %result = vector.transfer_read %host[%c0, %c0], %half : memref<4x3xf64>, vector<4x3xf64>
  // CHECK: ( ( 21, 0.5, 0.5 ), ( 0.5, 1, 3 ), ( 0.5, 2, 4 ), ( 9, 9, 9 ) )
  vector.print %result : vector<4x3xf64>
  return
}
