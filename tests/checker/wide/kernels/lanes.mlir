gpu.module @lanes {
  gpu.func @count(%y: memref<128xi32>) kernel {
    %one = arith.constant 1 : i32
    %t = gpu.thread_id x
    %count = gpu.subgroup_reduce add %one uniform : (i32) -> i32
    memref.store %count, %y[%t] : memref<128xi32>
    gpu.return
  }
}
