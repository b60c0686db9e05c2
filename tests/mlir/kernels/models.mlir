// Two models that share a table.
#each = affine_map<(row, column) -> (row, column)>
#row = affine_map<(row, column) -> (row)>

ml_program.global private @table(dense_resource<table> : tensor<3x2xi32>) : tensor<3x2xi32>

// The table's row for each token, and the sum of each such row's squares.
func.func @main(%tokens: tensor<?xi64>) -> (tensor<?x2xi32>, tensor<?xi32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %table = ml_program.global_load_const @table : tensor<3x2xi32>
  %count = tensor.dim %tokens, %c0 : tensor<?xi64>
  %no_rows = tensor.empty(%count) : tensor<?x2xi32>
  %rows = linalg.generic {indexing_maps = [#row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%tokens : tensor<?xi64>) outs(%no_rows : tensor<?x2xi32>) {
  ^bb0(%token: i64, %unused: i32):
    %row = arith.index_cast %token : i64 to index
    %known = arith.cmpi ult, %row, %c3 : index
    cf.assert %known, "the token is unknown"
    %column = linalg.index 1 : index
    %element = tensor.extract %table[%row, %column] : tensor<3x2xi32>
    linalg.yield %element : i32
  } -> tensor<?x2xi32>
  %squares = arith.muli %rows, %rows : tensor<?x2xi32>
  %no_sums = tensor.empty(%count) : tensor<?xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%no_sums : tensor<?xi32>) -> tensor<?xi32>
  %sums = linalg.reduce { arith.addi } ins(%squares : tensor<?x2xi32>) outs(%zeros : tensor<?xi32>) dimensions = [1]
  return %rows, %sums : tensor<?x2xi32>, tensor<?xi32>
}

// The table's transpose times the table times x.
func.func @project(%x: tensor<2xi32>) -> tensor<2xi32> {
  %table = ml_program.global_load_const @table : tensor<3x2xi32>
  %three_zeros = arith.constant dense<0> : tensor<3xi32>
  %two_zeros = arith.constant dense<0> : tensor<2xi32>
  %wide = linalg.matvec ins(%table, %x : tensor<3x2xi32>, tensor<2xi32>) outs(%three_zeros : tensor<3xi32>) -> tensor<3xi32>
  %y = linalg.vecmat ins(%wide, %table : tensor<3xi32>, tensor<3x2xi32>) outs(%two_zeros : tensor<2xi32>) -> tensor<2xi32>
  return %y : tensor<2xi32>
}

{-#
  dialect_resources: { builtin: { table: "0x0400000011000000FEFFFFFF1E00000005000000FBFFFFFF3C000000" } }
#-}
