// Functions on tensors. Each is one case of tests/it/models.rs.

// relu(x * transpose(weights) + bias), with the weights [[1, 2], [3, 4], [-5, -6]].
func.func @main(%x: tensor<?x2xf32>) -> tensor<?x3xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %weights = arith.constant dense_resource<weights> : tensor<3x2xf32>
  %bias = arith.constant dense<[0.5, 0.25, 1.0]> : tensor<3xf32>
  %no_turned = tensor.empty() : tensor<2x3xf32>
  %turned = linalg.transpose ins(%weights : tensor<3x2xf32>) outs(%no_turned : tensor<2x3xf32>) permutation = [1, 0]
  %rows = tensor.dim %x, %c0 : tensor<?x2xf32>
  %empty = tensor.empty(%rows) : tensor<?x3xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x3xf32>) -> tensor<?x3xf32>
  %product = linalg.matmul ins(%x, %turned : tensor<?x2xf32>, tensor<2x3xf32>) outs(%zeros : tensor<?x3xf32>) -> tensor<?x3xf32>
  %biases = linalg.broadcast ins(%bias : tensor<3xf32>) outs(%empty : tensor<?x3xf32>) dimensions = [0]
  %sum = arith.addf %product, %biases : tensor<?x3xf32>
  %y = func.call @relu(%sum, %zeros) : (tensor<?x3xf32>, tensor<?x3xf32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

func.func private @relu(%x: tensor<?x3xf32>, %zeros: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %y = arith.maximumf %x, %zeros : tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}

// An input, a changed input twice, a constant, and a number.
func.func @aliases(%x: tensor<3xf32>, %first: tensor<f32>) -> (tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2xf32>, f32) {
  %c0 = arith.constant 0 : index
  %new = tensor.extract %first[] : tensor<f32>
  %changed = tensor.insert %new into %x[%c0] : tensor<3xf32>
  %mask = arith.constant dense<[false, true]> : tensor<2xi1>
  %constant = arith.uitofp %mask : tensor<2xi1> to tensor<2xf32>
  %old = tensor.extract %x[%c0] : tensor<3xf32>
  return %x, %changed, %changed, %constant, %old : tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2xf32>, f32
}

// Both inputs as one matrix of so many rows, transposed; and the first `part` of the first input.
func.func @shapes(%a: tensor<?xf32>, %b: tensor<?xf32>, %rows: index, %part: f32) -> (tensor<?x?xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %both = tensor.concat dim(0) %a, %b : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  %length = tensor.dim %both, %c0 : tensor<?xf32>
  %columns = arith.divui %length, %rows : index
  %shape = tensor.from_elements %rows, %columns : tensor<2xindex>
  %matrix = tensor.reshape %both(%shape) : (tensor<?xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %empty = tensor.empty(%columns, %rows) : tensor<?x?xf32>
  %turned = linalg.transpose ins(%matrix : tensor<?x?xf32>) outs(%empty : tensor<?x?xf32>) permutation = [1, 0]

  %whole = tensor.dim %a, %c0 : tensor<?xf32>
  %whole_i64 = arith.index_cast %whole : index to i64
  %whole_f32 = arith.sitofp %whole_i64 : i64 to f32
  %scaled = arith.mulf %whole_f32, %part : f32
  %rounded = math.ceil %scaled : f32
  %kept_i64 = arith.fptosi %rounded : f32 to i64
  %kept = arith.index_cast %kept_i64 : i64 to index
  %start = tensor.extract_slice %a[0] [%kept] [1] : tensor<?xf32> to tensor<?xf32>
  return %turned, %start : tensor<?x?xf32>, tensor<?xf32>
}

// Three steps of Fibonacci's rule, each of which is also kept as a row.
func.func @scan(%a: tensor<2xf32>, %b: tensor<2xf32>) -> (tensor<2xf32>, tensor<4x2xf32>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %blank = arith.constant dense<-1.0> : tensor<4x2xf32>
  %last:3 = scf.for %row = %c1 to %c4 step %c1 iter_args(%newer = %b, %older = %a, %kept = %blank)
      -> (tensor<2xf32>, tensor<2xf32>, tensor<4x2xf32>) {
    %sum = arith.addf %older, %newer : tensor<2xf32>
    %more = tensor.insert_slice %sum into %kept[%row, 0] [1, 2] [1, 1] : tensor<2xf32> into tensor<4x2xf32>
    scf.yield %sum, %newer, %more : tensor<2xf32>, tensor<2xf32>, tensor<4x2xf32>
  }
  return %last#1, %last#2 : tensor<2xf32>, tensor<4x2xf32>
}

// Doubles x until its first element reaches 10, and negates it if that took three trips.
func.func @branches(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f32
  %ten = arith.constant 10.0 : f32
  %given = tensor.extract %x[%c0] : tensor<?xf32>
  %grows = arith.cmpf ogt, %given, %zero : f32
  cf.assert %grows, "the first element must be positive"
  %grown, %trips = scf.while (%now = %x, %done = %c0) : (tensor<?xf32>, index) -> (tensor<?xf32>, index) {
    %first = tensor.extract %now[%c0] : tensor<?xf32>
    %small = arith.cmpf olt, %first, %ten : f32
    scf.condition(%small) %now, %done : tensor<?xf32>, index
  } do {
  ^bb0(%now: tensor<?xf32>, %done: index):
    %doubled = arith.addf %now, %now : tensor<?xf32>
    %next = arith.addi %done, %c1 : index
    scf.yield %doubled, %next : tensor<?xf32>, index
  }
  %is_three = arith.cmpi eq, %trips, %c3 : index
  %y = scf.if %is_three -> tensor<?xf32> {
    %negated = arith.negf %grown : tensor<?xf32>
    scf.yield %negated : tensor<?xf32>
  } else {
    scf.yield %grown : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}

// The last column, as torch-mlir writes `x[:, -1]`.
func.func @views(%x: tensor<?x2xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x2xf32>
  %slice = tensor.extract_slice %x[0, 1] [%rows, 1] [1, 1] : tensor<?x2xf32> to tensor<?x1xf32>
  %column = tensor.collapse_shape %slice [[0, 1]] : tensor<?x1xf32> into tensor<?xf32>
  return %column : tensor<?xf32>
}

// Appends `more` to x so many times.
func.func @grows(%x: tensor<?xf32>, %more: tensor<?xf32>, %times: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %trip = %c0 to %times step %c1 iter_args(%now = %x) -> tensor<?xf32> {
    %longer = tensor.concat dim(0) %now, %more : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %longer : tensor<?xf32>
  }
  return %y : tensor<?xf32>
}

// The element at a third of the high word of n squared, which is worked out twice.
func.func @wide(%x: tensor<?xf32>, %n: i64) -> (f32, f32) {
  %three = arith.constant 3 : i64
  %word = arith.constant 64 : i128
  %wide = arith.extui %n : i64 to i128
  %square = arith.muli %wide, %wide : i128
  %shifted = arith.shrui %square, %word : i128
  %high = arith.trunci %shifted : i128 to i64
  %third = arith.divui %high, %three : i64
  %at = arith.index_cast %third : i64 to index
  %element = tensor.extract %x[%at] : tensor<?xf32>

  %low, %same_high = arith.mului_extended %n, %n : i64
  %same_third = arith.divui %same_high, %three : i64
  %same_at = arith.index_cast %same_third : i64 to index
  %same_element = tensor.extract %x[%same_at] : tensor<?xf32>
  return %element, %same_element : f32, f32
}

func.func @element(%x: tensor<?xf32>, %at: index) -> f32 {
  %element = tensor.extract %x[%at] : tensor<?xf32>
  return %element : f32
}

func.func @dialects(%x: tensor<?xf32>) -> (tensor<?xf32>, tensor<1xf32>) {
  %positive = tosa.abs %x : (tensor<?xf32>) -> tensor<?xf32>
  %shape = shape.shape_of %x : tensor<?xf32> -> tensor<1xindex>
  %sizes = arith.index_cast %shape : tensor<1xindex> to tensor<1xi32>
  %floats = arith.sitofp %sizes : tensor<1xi32> to tensor<1xf32>
  return %positive, %floats : tensor<?xf32>, tensor<1xf32>
}

func.func @narrow(%a: tensor<2xbf16>, %b: tensor<2xf8E4M3FN>, %c: tensor<2xf8E5M2>) -> (tensor<2xf32>, tensor<2xbf16>, tensor<2xf8E5M2>) {
  %wide_a = arith.extf %a : tensor<2xbf16> to tensor<2xf32>
  %wide_b = arith.extf %b : tensor<2xf8E4M3FN> to tensor<2xf32>
  %wide_c = arith.extf %c : tensor<2xf8E5M2> to tensor<2xf32>
  %two = arith.addf %wide_a, %wide_b : tensor<2xf32>
  %three = arith.addf %two, %wide_c : tensor<2xf32>
  return %three, %a, %c : tensor<2xf32>, tensor<2xbf16>, tensor<2xf8E5M2>
}

{-#
  dialect_resources: { builtin: { weights: "0x040000000000803F0000004000004040000080400000A0C00000C0C0" } }
#-}
