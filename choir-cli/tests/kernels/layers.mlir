// Tools often wrap a file's module in another.
module {
  module @layers {
    func.func @softmax(%x: memref<?x?xf32>, %y: memref<?x?xf32>) {
      linalg.softmax dimension(0) ins(%x : memref<?x?xf32>) outs(%y : memref<?x?xf32>)
      return
    }

    func.func @convolve(%x: memref<?xf32>, %taps: memref<?xf32>, %y: memref<?xf32>) {
      linalg.conv_1d ins(%x, %taps : memref<?xf32>, memref<?xf32>) outs(%y : memref<?xf32>)
      return
    }

    // Copies `x` to `y` in pairs, through views whose sizes the runtime must work out.
    func.func @reshape(%x: memref<?x?xf32>, %y: memref<?x2xf32>) {
      %c0 = index.constant 0
      %c2 = index.constant 2
      %flat = memref.collapse_shape %x [[0, 1]] : memref<?x?xf32> into memref<?xf32>
      %length = memref.dim %flat, %c0 : memref<?xf32>
      %rest = index.remu %length, %c2
      %even = index.cmp eq(%rest, %c0)
      cf.assert %even, "the length is odd"
      %rows = index.divu %length, %c2
      %pairs = memref.expand_shape %flat [[0, 1]] output_shape [%rows, 2] : memref<?xf32> into memref<?x2xf32>
      linalg.copy ins(%pairs : memref<?x2xf32>) outs(%y : memref<?x2xf32>)
      return
    }
  }
}
