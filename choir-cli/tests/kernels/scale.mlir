// y = a * x, with a thread for each element.
gpu.module @kernels {
  gpu.func @scale(%x: memref<?x?xf32>, %a: f32, %y: memref<3x5xf32>) kernel {
    %row = gpu.block_id x
    %column = gpu.thread_id x
    %value = memref.load %x[%row, %column] : memref<?x?xf32>
    %scaled = arith.mulf %a, %value : f32
    memref.store %scaled, %y[%row, %column] : memref<3x5xf32>
    gpu.return
  }
}
