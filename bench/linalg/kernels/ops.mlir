func.func @square(%a: memref<1024x1024xf32>, %b: memref<1024x1024xf32>, %c: memref<1024x1024xf32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%c : memref<1024x1024xf32>)
  linalg.matmul ins(%a, %b : memref<1024x1024xf32>, memref<1024x1024xf32>) outs(%c : memref<1024x1024xf32>)
  return
}

func.func @product(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%c : memref<?x?xf32>)
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  return
}

func.func @linear(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%c : memref<?x?xf32>)
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
      affine_map<(m, n, k) -> (m, n)>] ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  return
}

func.func @batched(%a: memref<?x128x64xf32>, %b: memref<?x64x128xf32>, %c: memref<?x128x128xf32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%c : memref<?x128x128xf32>)
  linalg.batch_matmul ins(%a, %b : memref<?x128x64xf32>, memref<?x64x128xf32>) outs(%c : memref<?x128x128xf32>)
  return
}

func.func @matvec(%a: memref<?x?xf32>, %b: memref<?xf32>, %c: memref<?xf32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%c : memref<?xf32>)
  linalg.matvec ins(%a, %b : memref<?x?xf32>, memref<?xf32>) outs(%c : memref<?xf32>)
  return
}

func.func @channels_last(%a: memref<?x58x58x64xf32>, %b: memref<3x3x64x64xf32>, %c: memref<?x56x56x64xf32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%c : memref<?x56x56x64xf32>)
  linalg.conv_2d_nhwc_hwcf {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%a, %b : memref<?x58x58x64xf32>, memref<3x3x64x64xf32>) outs(%c : memref<?x56x56x64xf32>)
  return
}

func.func @channels_first(%a: memref<?x64x58x58xf32>, %b: memref<64x64x3x3xf32>, %c: memref<?x64x56x56xf32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%c : memref<?x64x56x56xf32>)
  linalg.conv_2d_nchw_fchw {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%a, %b : memref<?x64x58x58xf32>, memref<64x64x3x3xf32>) outs(%c : memref<?x64x56x56xf32>)
  return
}

func.func @sum(%x: memref<?xf32>, %y: memref<f32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%y : memref<f32>)
  linalg.reduce { arith.addf } ins(%x : memref<?xf32>) outs(%y : memref<f32>) dimensions = [0]
  return
}

func.func @row_sums(%x: memref<?x?xf32>, %y: memref<?xf32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%y : memref<?xf32>)
  linalg.reduce { arith.addf } ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) dimensions = [1]
  return
}

func.func @column_sums(%x: memref<?x?xf32>, %y: memref<?xf32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%y : memref<?xf32>)
  linalg.reduce { arith.addf } ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) dimensions = [0]
  return
}

func.func @maximum(%x: memref<?xf32>, %y: memref<f32>) {
  %start = arith.constant 0xFF800000 : f32
  linalg.fill ins(%start : f32) outs(%y : memref<f32>)
  linalg.reduce { arith.maximumf } ins(%x : memref<?xf32>) outs(%y : memref<f32>) dimensions = [0]
  return
}

func.func @argmax(%x: memref<?xf32>, %y: memref<f32>) {
  %start = arith.constant 0.0 : f32
  linalg.fill ins(%start : f32) outs(%y : memref<f32>)
  %lowest = arith.constant 0xFF800000 : f32
  %largest = memref.alloc() : memref<f32>
  linalg.fill ins(%lowest : f32) outs(%largest : memref<f32>)
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]} ins(%x : memref<?xf32>) outs(%largest, %y : memref<f32>, memref<f32>) {
  ^bb0(%value: f32, %held: f32, %place: f32):
    %i = linalg.index 0 : index
    %whole = arith.index_cast %i : index to i32
    %own = arith.sitofp %whole : i32 to f32
    %larger = arith.maximumf %value, %held : f32
    %wins = arith.cmpf ogt, %value, %held : f32
    %kept = arith.select %wins, %own, %place : f32
    linalg.yield %larger, %kept : f32, f32
  }
  return
}

func.func @softmax(%x: memref<?x?xf32>, %y: memref<?x?xf32>) {
  linalg.softmax dimension(1) ins(%x : memref<?x?xf32>) outs(%y : memref<?x?xf32>)
  return
}

func.func @add_bias(%x: memref<?x?xf32>, %bias: memref<?xf32>, %y: memref<?x?xf32>) {
  linalg.elementwise kind = #linalg.elementwise_kind<add>
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>]
      ins(%x, %bias : memref<?x?xf32>, memref<?xf32>) outs(%y : memref<?x?xf32>)
  return
}

func.func @transpose(%x: memref<?x?xf32>, %y: memref<?x?xf32>) {
  linalg.transpose ins(%x : memref<?x?xf32>) outs(%y : memref<?x?xf32>) permutation = [1, 0]
  return
}
