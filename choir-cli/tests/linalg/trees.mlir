// Each is reduced by several threads. tests/it/linalg.rs says how they are run.

// SIZES: x=20011
// SIZES: x=77
// SIZES: x=0
func.func @sum(%x: memref<?xf32>, %y: memref<f32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]} ins(%x : memref<?xf32>) outs(%y : memref<f32>) {
  ^bb0(%x0: f32, %y0: f32):
    %s = arith.addf %y0, %x0 : f32
    linalg.yield %s : f32
  }
  return
}

// SIZES: x=37x45 y=37
// SIZES: x=2x16500 y=2
func.func @rows(%x: memref<?x?xf32>, %y: memref<?xf32>) {
  %start_y = arith.constant 2.0 : f32
  linalg.fill ins(%start_y : f32) outs(%y : memref<?xf32>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%x0: f32, %y0: f32):
    %s = arith.addf %y0, %x0 : f32
    linalg.yield %s : f32
  }
  return
}

// SIZES: x=530x35 y=35
// SIZES: x=3x1100 y=1100
func.func @columns(%x: memref<?x?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>],
      iterator_types = ["reduction", "parallel"]} ins(%x : memref<?x?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%x0: f32, %y0: f32):
    %s = arith.addf %y0, %x0 : f32
    linalg.yield %s : f32
  }
  return
}

func.func @around_channels(%x: memref<5x3x41xf16>, %y: memref<1x3x1xf16>) {
  linalg.generic {indexing_maps = [affine_map<(i, j, k) -> (i, j, k)>, affine_map<(i, j, k) -> (0, j, 0)>],
      iterator_types = ["reduction", "parallel", "reduction"]} ins(%x : memref<5x3x41xf16>) outs(%y : memref<1x3x1xf16>) {
  ^bb0(%x0: f16, %y0: f16):
    %s = arith.addf %y0, %x0 : f16
    linalg.yield %s : f16
  }
  return
}

// The terms are no neighbours, and come from a function that the CPU does not compute in explicit vectors.
func.func @scattered_terms(%x: memref<1300x3xf32>, %y: memref<3xf32>) {
  linalg.reduce ins(%x : memref<1300x3xf32>) outs(%y : memref<3xf32>) dimensions = [0]
    (%term: f32, %sum: f32) {
      %whole = math.floor %term : f32
      %next = math.fma %whole, %term, %sum : f32
      linalg.yield %next : f32
    }
  return
}

func.func @matrix_by_vector(%a: memref<19x300xf64>, %b: memref<300xf64>, %c: memref<19xf64>) {
  linalg.matvec
      ins(%a, %b : memref<19x300xf64>, memref<300xf64>) outs(%c : memref<19xf64>)
  return
}

func.func @extremes_and_bits(%x: memref<17000xi32>, %low: memref<i32>, %high: memref<i32>, %bits: memref<i32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>, affine_map<(i) -> ()>],
      iterator_types = ["reduction"]} ins(%x : memref<17000xi32>) outs(%low, %high, %bits : memref<i32>, memref<i32>, memref<i32>) {
  ^bb0(%x0: i32, %low0: i32, %high0: i32, %bits0: i32):
    %i = linalg.index 0 : index
    %whole = arith.index_cast %i : index to i32
    %term = arith.muli %x0, %whole : i32
    %lower = arith.minsi %low0, %term : i32
    %higher = arith.maxui %term, %high0 : i32
    %mixed = arith.xori %bits0, %term : i32
    linalg.yield %lower, %higher, %mixed : i32, i32, i32
  }
  return
}

func.func @maxima_with_nans(%x: memref<40x50xf32>, %y: memref<40xf32>, %z: memref<40xf32>, %w: memref<40xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : memref<40x50xf32>) outs(%y, %z, %w : memref<40xf32>, memref<40xf32>, memref<40xf32>) {
  ^bb0(%x0: f32, %y0: f32, %z0: f32, %w0: f32):
    %strict = arith.maximumf %x0, %y0 : f32
    %lenient = arith.minnumf %z0, %x0 : f32
    %wins = arith.cmpf ogt, %x0, %w0 : f32
    %chosen = arith.select %wins, %x0, %w0 : f32
    linalg.yield %strict, %lenient, %chosen : f32, f32, f32
  }
  return
}

// As JAX writes it. The first NaN wins.
func.func @first_maximum_with_nans(%x: memref<20x200xf32>, %y: memref<20xf32>, %at: memref<20xi32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : memref<20x200xf32>) outs(%y, %at : memref<20xf32>, memref<20xi32>) {
  ^bb0(%x0: f32, %y0: f32, %at0: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %greater = arith.cmpf ogt, %y0, %x0 : f32
    %is_nan = arith.cmpf une, %y0, %y0 : f32
    %keeps = arith.ori %greater, %is_nan : i1
    %equal = arith.cmpf oeq, %y0, %x0 : f32
    %earlier = arith.cmpi slt, %at0, %here : i32
    %wins_tie = arith.andi %equal, %earlier : i1
    %keeps_index = arith.ori %keeps, %wins_tie : i1
    %value = arith.select %keeps, %y0, %x0 : f32
    %index = arith.select %keeps_index, %at0, %here : i32
    linalg.yield %value, %index : f32, i32
  }
  return
}

// As torch-mlir writes it. There are many ties.
// SIZES: x=33x70 y=33 at=33
// SIZES: x=1x16500 y=1 at=1
func.func @first_maximum(%x: memref<?x?xf32>, %y: memref<?xf32>, %at: memref<?xi64>) {
  %start_y = arith.constant 0xFF800000 : f32
  linalg.fill ins(%start_y : f32) outs(%y : memref<?xf32>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : memref<?x?xf32>) outs(%y, %at : memref<?xf32>, memref<?xi64>) {
  ^bb0(%x0: f32, %y0: f32, %at0: i64):
    %i = linalg.index 1 : index
    %whole = arith.index_cast %i : index to i64
    %larger = arith.maximumf %x0, %y0 : f32
    %wins = arith.cmpf ogt, %x0, %y0 : f32
    %place = arith.select %wins, %whole, %at0 : i64
    linalg.yield %larger, %place : f32, i64
  }
  return
}

func.func @last_minimum(%x: memref<600x20xi32>, %tag: memref<600x20xf32>, %y: memref<20xi32>, %at: memref<20xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (j)>],
      iterator_types = ["reduction", "parallel"]} ins(%x, %tag : memref<600x20xi32>, memref<600x20xf32>) outs(%y, %at : memref<20xi32>, memref<20xf32>) {
  ^bb0(%x0: i32, %tag0: f32, %y0: i32, %at0: f32):
    %stays = arith.cmpi slt, %y0, %x0 : i32
    %lower = arith.select %stays, %y0, %x0 : i32
    %kept = arith.select %stays, %at0, %tag0 : f32
    linalg.yield %lower, %kept : i32, f32
  }
  return
}

// As JAX writes it.
func.func @ties_by_index(%x: memref<30x60xf32>, %y: memref<30xf32>, %at: memref<30xi32>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : memref<30x60xf32>) outs(%y, %at : memref<30xf32>, memref<30xi32>) {
  ^bb0(%x0: f32, %y0: f32, %at0: i32):
    %j = linalg.index 1 : index
    %whole = arith.index_cast %j : index to i32
    %above = arith.cmpf ogt, %y0, %x0 : f32
    %is_nan = arith.cmpf une, %y0, %y0 : f32
    %stays = arith.ori %above, %is_nan : i1
    %tie = arith.cmpf oeq, %y0, %x0 : f32
    %earlier = arith.cmpi slt, %at0, %whole : i32
    %keeps_tie = arith.andi %tie, %earlier : i1
    %keeps = arith.ori %stays, %keeps_tie : i1
    %larger = arith.select %stays, %y0, %x0 : f32
    %place = arith.select %keeps, %at0, %whole : i32
    linalg.yield %larger, %place : f32, i32
  }
  return
}

func.func @any(%x: memref<9x40xi32>, %y: memref<9xi1>) {
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : memref<9x40xi32>) outs(%y : memref<9xi1>) {
  ^bb0(%x0: i32, %y0: i1):
    %j = linalg.index 1 : index
    %whole = arith.index_cast %j : index to i32
    %found = arith.cmpi eq, %x0, %whole : i32
    %either = arith.ori %y0, %found : i1
    linalg.yield %either : i1
  }
  return
}

// SIZES: x=9x100
func.func @parallel_loop(%x: memref<?x?xf32>, %y: memref<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %start = arith.constant 5.0 : f32
  %rows = memref.dim %x, %c0 : memref<?x?xf32>
  %columns = memref.dim %x, %c1 : memref<?x?xf32>
  %sum = scf.parallel (%i, %j) = (%c1, %c0) to (%rows, %columns) step (%c1, %c3) init (%start) -> f32 {
    %value = memref.load %x[%i, %j] : memref<?x?xf32>
    scf.reduce(%value : f32) {
    ^bb0(%a: f32, %b: f32):
      %both = arith.addf %a, %b : f32
      scf.reduce.return %both : f32
    }
  }
  memref.store %sum, %y[] : memref<f32>
  return
}
