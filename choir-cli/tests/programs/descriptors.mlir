// Dynamic sizes, strides and offsets reach a kernel, and so does the scalar after them.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @describe(%m: memref<?x?xf32>, %scale: f32, %flag: i1, %half: f16, %pair: vector<2xi32>) kernel {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %rows = memref.dim %m, %c0 : memref<?x?xf32>
      %columns = memref.dim %m, %c1 : memref<?x?xf32>
      %second = vector.extract %pair[1] : i32 from vector<2xi32>
      gpu.printf "%lld by %lld, %5.2f %d %g %d\n", %rows, %columns, %scale, %flag, %half, %second : index, index, f32, i1, f16, i32
      gpu.return
    }
    gpu.func @mark(%m: memref<?x?xf32, strided<[?, ?], offset: ?>>, %value: f32) kernel {
      %x = gpu.thread_id x
      %y = gpu.thread_id y
      memref.store %value, %m[%y, %x] : memref<?x?xf32, strided<[?, ?], offset: ?>>
      gpu.return
    }
  }

  func.func @main() {
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c5 = arith.constant 5 : index
    %zero = arith.constant 0.0 : f32
    %scale = arith.constant 2.5 : f32
    %flag = arith.constant true
    %half = arith.constant 0.5 : f16
    %pair = arith.constant dense<[7, -8]> : vector<2xi32>
    %device = gpu.alloc (%c3, %c5) : memref<?x?xf32>
    gpu.memset %device, %zero : memref<?x?xf32>, f32
    // CHECK: before
    // CHECK-NEXT: 3 by 5, 2.50 1 0.5 -8
    // CHECK-NEXT: after
    vector.print str "before\n"
    gpu.launch_func @kernels::@describe blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%device : memref<?x?xf32>, %scale : f32, %flag : i1, %half : f16, %pair : vector<2xi32>)
    vector.print str "after\n"

    %part = memref.subview %device[%c1, %c1][%c2, %c2][%c1, %c2] : memref<?x?xf32> to memref<?x?xf32, strided<[?, ?], offset: ?>>
    gpu.launch_func @kernels::@mark blocks in (%c1, %c1, %c1) threads in (%c2, %c2, %c1)
        args(%part : memref<?x?xf32, strided<[?, ?], offset: ?>>, %scale : f32)
    %host = memref.alloc(%c3, %c5) : memref<?x?xf32>
    gpu.memcpy %host, %device : memref<?x?xf32>, memref<?x?xf32>
    gpu.dealloc %device : memref<?x?xf32>
    %any = memref.cast %host : memref<?x?xf32> to memref<*xf32>
    // CHECK: [0, 0, 0, 0, 0]
    // CHECK-NEXT: [0, 2.5, 0, 2.5, 0]
    // CHECK-NEXT: [0, 2.5, 0, 2.5, 0]
    call @printMemrefF32(%any) : (memref<*xf32>) -> ()
    return
  }
  func.func private @printMemrefF32(memref<*xf32>)
}
