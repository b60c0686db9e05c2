// A model with weights, a temporary and a dynamic size.
func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %weights = arith.constant dense<[[1.0, 2.0], [3.0, -4.0]]> : tensor<2x2xf32>
  %product = linalg.matmul ins(%x, %weights : tensor<?x2xf32>, tensor<2x2xf32>) outs(%x : tensor<?x2xf32>) -> tensor<?x2xf32>
  %y = math.absf %product : tensor<?x2xf32>
  return %y : tensor<?x2xf32>
}

func.func @square(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.square ins(%x : memref<?xf32>) outs(%y : memref<?xf32>)
  return
}
