// Each element of an output has one thread. tests/it/linalg.rs says how they are run.

// SIZES: x=3x11x70 bias=3 y=3x11x70
// SIZES: x=3x0x70 bias=3 y=3x0x70
func.func @broadcast(%x: memref<?x?x?xf32>, %bias: memref<?xf32>, %y: memref<?x?x?xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (i)>, affine_map<(i, j, k) -> (i, j, k)>],
      iterator_types = ["parallel", "parallel", "parallel"]} ins(%x, %bias : memref<?x?x?xf32>, memref<?xf32>) outs(%y : memref<?x?x?xf32>) {
  ^bb0(%x0: f32, %bias0: f32, %y0: f32):
    %sum = arith.addf %x0, %bias0 : f32
    %product = arith.mulf %sum, %y0 : f32
    linalg.yield %product : f32
  }
  return
}

func.func @transposition(%x: memref<2x45x37xi16>, %y: memref<2x37x45xi16>) {
  linalg.transpose ins(%x : memref<2x45x37xi16>) outs(%y : memref<2x37x45xi16>) permutation = [0, 2, 1]
  return
}

func.func @reversal_and_gather(%x: memref<7x50xindex>, %table: memref<4xf32>, %y: memref<7x50xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, 49 - j)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]} ins(%x : memref<7x50xindex>) outs(%y : memref<7x50xf32>) {
  ^bb0(%x0: index, %y0: f32):
    %c3 = arith.constant 3 : index
    %i = linalg.index 0 : index
    %sum = arith.addi %x0, %i : index
    %place = arith.andi %sum, %c3 : index
    %value = memref.load %table[%place] : memref<4xf32>
    linalg.yield %value : f32
  }
  return
}

func.func @pooling(%a: memref<2x3x13x27xf32>, %b: memref<3x3xf32>, %c: memref<2x3x6x13xf32>) {
  %start_c = arith.constant -9.0 : f32
  linalg.fill ins(%start_c : f32) outs(%c : memref<2x3x6x13xf32>)
  linalg.pooling_nchw_max {strides = dense<2> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%a, %b : memref<2x3x13x27xf32>, memref<3x3xf32>) outs(%c : memref<2x3x6x13xf32>)
  return
}

func.func @depthwise(%a: memref<1x6x7x19xf16>, %b: memref<3x2x19xf16>, %c: memref<1x4x6x19xf16>) {
  linalg.depthwise_conv_2d_nhwc_hwc {strides = dense<1> : tensor<2xi64>, dilations = dense<1> : tensor<2xi64>}
      ins(%a, %b : memref<1x6x7x19xf16>, memref<3x2x19xf16>) outs(%c : memref<1x4x6x19xf16>)
  return
}

// The order of the terms counts.
// SIZES: x=21x300 y=21
func.func @recurrence(%x: memref<?x?xi32>, %y: memref<?xi32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : memref<?x?xi32>) outs(%y : memref<?xi32>) {
  ^bb0(%x0: i32, %y0: i32):
    %c3 = arith.constant 3 : i32
    %scaled = arith.muli %y0, %c3 : i32
    %sum = arith.addi %scaled, %x0 : i32
    linalg.yield %sum : i32
  }
  return
}

// It only compares and selects, but parts of it cannot be merged.
func.func @choice_of_the_different(%x: memref<5x300xi32>, %y: memref<5xi32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : memref<5x300xi32>) outs(%y : memref<5xi32>) {
  ^bb0(%x0: i32, %y0: i32):
    %differs = arith.cmpi ne, %x0, %y0 : i32
    %chosen = arith.select %differs, %x0, %y0 : i32
    linalg.yield %chosen : i32
  }
  return
}

func.func @halved_index(%x: memref<20xf32>, %y: memref<39xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : memref<20xf32>) outs(%y : memref<39xf32>) {
  ^bb0(%x0: f32, %y0: f32):
    linalg.yield %x0 : f32
  }
  return
}

// Only the diagonal of `y` is overwritten, and `x` is an input too.
func.func @fills_that_must_stay(%x: memref<6x6xf32>, %y: memref<6x6xf32>, %z: memref<6xf32>) {
  %start_y = arith.constant 2.0 : f32
  linalg.fill ins(%start_y : f32) outs(%y : memref<6x6xf32>)
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i, i)>],
      iterator_types = ["parallel"]} ins(%z : memref<6xf32>) outs(%y : memref<6x6xf32>) {
  ^bb0(%z0: f32, %y0: f32):
    linalg.yield %z0 : f32
  }
  %start_x = arith.constant 2.0 : f32
  linalg.fill ins(%start_x : f32) outs(%x : memref<6x6xf32>)
  linalg.add ins(%x, %y : memref<6x6xf32>, memref<6x6xf32>) outs(%x : memref<6x6xf32>)
  return
}

// The fill needs a value that only one thread has, so that thread runs all before it.
// SIZES: z=7x1
func.func @after_one_thread(%x: memref<6x9xf32>, %y: memref<f32>, %z: memref<?x?xf32>) {
  %old = memref.load %y[] : memref<f32>
  %new = arith.addf %old, %old : f32
  memref.store %new, %y[] : memref<f32>
  linalg.softmax dimension(1) ins(%z : memref<?x?xf32>) outs(%z : memref<?x?xf32>)
  linalg.fill ins(%old : f32) outs(%x : memref<6x9xf32>)
  return
}
