// Each is tiled. tests/it/linalg.rs says how they are run.

// SIZES: a=37x50 b=50x70 c=37x70
// SIZES: a=250x197 b=197x3 c=250x3
// SIZES: a=2x300 b=300x9 c=2x9
// SIZES: a=5x0 b=0x3 c=5x3
// SIZES: a=0x2 b=2x3 c=0x3
func.func @dynamic(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  linalg.matmul
      ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  return
}

func.func @whole_tiles(%a: memref<32x32xf32>, %b: memref<32x48xf32>, %c: memref<32x48xf32>) {
  %start_c = arith.constant 2.0 : f32
  linalg.fill ins(%start_c : f32) outs(%c : memref<32x48xf32>)
  linalg.matmul
      ins(%a, %b : memref<32x32xf32>, memref<32x48xf32>) outs(%c : memref<32x48xf32>)
  return
}

// SIZES: a=101x19 b=67x101 c=19x67
func.func @transposed(%a: memref<?x?xf64>, %b: memref<?x?xf64>, %c: memref<?x?xf64>) {
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (n, k)>,
      affine_map<(m, n, k) -> (m, n)>]
      ins(%a, %b : memref<?x?xf64>, memref<?x?xf64>) outs(%c : memref<?x?xf64>)
  return
}

func.func @batched_bytes(%a: memref<3x9x21xi8>, %b: memref<3x21x17xi8>, %c: memref<3x9x17xi32>) {
  linalg.batch_matmul
      ins(%a, %b : memref<3x9x21xi8>, memref<3x21x17xi8>) outs(%c : memref<3x9x17xi32>)
  return
}

func.func @halves(%a: memref<2x18x9xf16>, %b: memref<2x9x11xf16>, %c: memref<18x11xf16>) {
  linalg.batch_reduce_matmul
      ins(%a, %b : memref<2x18x9xf16>, memref<2x9x11xf16>) outs(%c : memref<18x11xf16>)
  return
}

func.func @channels_last(%a: memref<2x9x11x3xf32>, %b: memref<3x3x3x10xf32>, %c: memref<2x4x5x10xf32>) {
  linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%a, %b : memref<2x9x11x3xf32>, memref<3x3x3x10xf32>) outs(%c : memref<2x4x5x10xf32>)
  return
}

// SIZES: a=2x3x9x15 b=7x3x2x3 c=2x7x7x11
func.func @channels_first(%a: memref<?x?x?x?xbf16>, %b: memref<?x?x?x?xbf16>, %c: memref<?x?x?x?xf32>) {
  linalg.conv_2d_nchw_fchw {strides = dense<1> : tensor<2xi64>, dilations = dense<2> : tensor<2xi64>}
      ins(%a, %b : memref<?x?x?x?xbf16>, memref<?x?x?x?xbf16>) outs(%c : memref<?x?x?x?xf32>)
  return
}

func.func @strided_with_zero_point(%a: memref<20x24xi16>, %b: memref<12x24xi16>, %c: memref<12x20xi16>) {
  %zero_point = arith.constant 3 : i16
  %left = memref.subview %a[0, 1] [10, 12] [2, 2] : memref<20x24xi16> to memref<10x12xi16, strided<[48, 2], offset: 1>>
  %right = memref.subview %c[0, 0] [12, 10] [1, 2] : memref<12x20xi16> to memref<12x10xi16, strided<[20, 2]>>
  linalg.generic {indexing_maps = [affine_map<(m, k, n) -> (m, k)>, affine_map<(m, k, n) -> (n, k * 2)>, affine_map<(m, k, n) -> (n, m)>],
      iterator_types = ["parallel", "reduction", "parallel"]} ins(%left, %b : memref<10x12xi16, strided<[48, 2], offset: 1>>, memref<12x24xi16>) outs(%right : memref<12x10xi16, strided<[20, 2]>>) {
  ^bb0(%left0: i16, %b0: i16, %right0: i16):
    %centred = arith.subi %left0, %zero_point : i16
    %term = arith.muli %b0, %centred : i16
    %rest = arith.subi %right0, %term : i16
    linalg.yield %rest : i16
  }
  return
}
