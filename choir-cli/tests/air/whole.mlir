// What mlir-air's own passes can lower: whole memrefs, and one put with one get. The ranks are a 2 by 2 grid.

air.channel @pair [] {channel_type = "gpu_symmetric_heap"}

func.func @main() {
  %c2 = arith.constant 2 : index
  air.rank (%x, %y) in (%nx = %c2, %ny = %c2) {
    %r = affine.apply affine_map<()[x, y] -> (x + 2 * y)>()[%x, %y]
    %a = memref.alloc() {air.symmetric} : memref<4x4xi32>
    %own = gpu.alloc () : memref<4x4xi32>
    func.call @count(%r, %a) : (index, memref<4x4xi32>) -> ()

    // CHECK: [200, 201, 202, 203, 204, 205, 206, 207, 208, 209, 210, 211, 212, 213, 214, 215]
    %mirror = affine.apply affine_map<()[x, y] -> (y + 2 * x)>()[%x, %y]
    air.channel.put @pair[] (%a[] [] []) : (memref<4x4xi32>)
    air.channel.get @pair[%mirror] (%own[] [] []) : (memref<4x4xi32>)
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()

    // CHECK: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 313, 314, 315]
    air.dma_memcpy_nd (%own[] [] [], %a[] [] []) {src_rank = 3} : (memref<4x4xi32>, memref<4x4xi32>)
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()
    memref.dealloc %a : memref<4x4xi32>
  }
  return
}
