// c = start + a * b, in two launches.
func.func @matmul(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %start: f32, %c: memref<?x?xf32>) {
  linalg.fill ins(%start : f32) outs(%c : memref<?x?xf32>)
  linalg.matmul ins(%a, %b : memref<?x?xf32>, memref<?x?xf32>) outs(%c : memref<?x?xf32>)
  return
}

// Each element minus the sum of its column weighted by row, through a temporary. The reduction is the outer loop.
func.func @centre(%x: memref<?x?xf32>) {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %columns = memref.dim %x, %c1 : memref<?x?xf32>
  %sums = memref.alloc(%columns) : memref<?xf32>
  linalg.fill ins(%zero : f32) outs(%sums : memref<?xf32>)
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>], iterator_types = ["reduction", "parallel"]}
      ins(%x : memref<?x?xf32>) outs(%sums : memref<?xf32>) {
  ^bb0(%value: f32, %sum: f32):
    %row = linalg.index 0 : index
    %whole = arith.index_cast %row : index to i32
    %weight = arith.sitofp %whole : i32 to f32
    %term = arith.mulf %weight, %value : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  }
  linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}
      ins(%sums : memref<?xf32>) outs(%x : memref<?x?xf32>) {
  ^bb0(%sum: f32, %value: f32):
    %rest = arith.subf %value, %sum : f32
    linalg.yield %rest : f32
  }
  memref.dealloc %sums : memref<?xf32>
  return
}

// Stores the sum in `total`, and adds it to every `step`th element from `first` on.
func.func @spread(%x: memref<?xf32>, %first: i32, %step: index, %total: memref<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %length = memref.dim %x, %c0 : memref<?xf32>
  %sum = scf.parallel (%i) = (%c0) to (%length) step (%c1) init (%zero) -> f32 {
    %value = memref.load %x[%i] : memref<?xf32>
    scf.reduce(%value : f32) {
    ^bb0(%a: f32, %b: f32):
      %both = arith.addf %a, %b : f32
      scf.reduce.return %both : f32
    }
  }
  memref.store %sum, %total[] : memref<f32>
  %stored = memref.load %total[] : memref<f32>
  %from = arith.index_cast %first : i32 to index
  scf.parallel (%i) = (%from) to (%length) step (%step) {
    %value = memref.load %x[%i] : memref<?xf32>
    %more = arith.addf %value, %stored : f32
    memref.store %more, %x[%i] : memref<?xf32>
  }
  return
}

// A launch written by hand, whose grid follows the argument.
func.func @negate(%x: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %length = memref.dim %x, %c0 : memref<?xf32>
  %blocks = arith.ceildivui %length, %c4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %i = gpu.global_id x
    %inside = arith.cmpi ult, %i, %length : index
    scf.if %inside {
      %value = memref.load %x[%i] : memref<?xf32>
      %negated = arith.negf %value : f32
      memref.store %negated, %x[%i] : memref<?xf32>
    }
    gpu.terminator
  }
  return
}
