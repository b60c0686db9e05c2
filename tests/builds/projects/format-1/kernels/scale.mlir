gpu.module @kernels {
  gpu.func @scale(%by: f32, %values: memref<?xf32>) kernel {
    %i = gpu.thread_id x
    %value = memref.load %values[%i] : memref<?xf32>
    %scaled = arith.mulf %value, %by : f32
    memref.store %scaled, %values[%i] : memref<?xf32>
    gpu.return
  }
}
