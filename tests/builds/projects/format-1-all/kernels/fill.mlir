func.func @fill(%value: i32, %out: memref<?xi32>) {
  linalg.fill ins(%value : i32) outs(%out : memref<?xi32>)
  return
}
