// Two kernels that each wait for the other, a join of two tokens, and `async.execute`.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @meet(%count: memref<i32>) kernel {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %before = memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32
      scf.while : () -> () {
        %now = memref.atomic_rmw addi %zero, %count[] : (i32, memref<i32>) -> i32
        %alone = arith.cmpi eq, %now, %one : i32
        scf.condition(%alone)
      } do {
        scf.yield
      }
      gpu.return
    }
  }

  func.func @main() -> i32 {
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0 : i32
    %host = memref.alloc() : memref<i32>
    %count, %ready = gpu.alloc async () : memref<i32>
    %cleared = gpu.memset async [%ready] %count, %zero : memref<i32>, i32
    gpu.wait [%cleared]
    %first = gpu.launch_func async @kernels::@meet blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%count : memref<i32>)
    %second = gpu.launch_func async @kernels::@meet blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1) args(%count : memref<i32>)
    %copied = gpu.memcpy async [%first, %second] %host, %count : memref<i32>, memref<i32>
    gpu.wait [%copied]
    %token, %future = async.execute -> !async.value<i32> {
      %value = memref.load %host[] : memref<i32>
      async.yield %value : i32
    }
    %result = async.await %future : !async.value<i32>
    // CHECK: {{^}}2{{$}}
    return %result : i32
  }
}
