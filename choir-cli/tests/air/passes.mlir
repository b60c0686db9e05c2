// The form that each pass gives. Each has a FileCheck prefix.

// SYNTAX: air.channel @line [1] {channel_type = "gpu_symmetric_heap"}
// LINE-NOT: air.channel
air.channel @line [1] {channel_type = "gpu_symmetric_heap"}

// SYNTAX: air.launch @outer async (%{{.*}}) in (%{{.*}}=%c3) args(%{{.*}}=%arg0) : memref<8xf32> {
// SYNTAX: air.dma_memcpy_nd (%alloc[] [] [], %{{.*}}[%c4] [4] [1]) {id = 7 : i64} : (memref<4xf32, 1>, memref<8xf32>)
// FOLDED: air.dma_memcpy_nd (%alloc[] [] [], %{{.*}}[4] [4] [1]) {id = 7 : i64}
// WAVES-LABEL: func.func @tiles
// WAVES: %[[THREADS:.*]] = arith.constant 64 : index
// WAVES: gpu.launch {{.*}} threads({{.*}}) in (%{{[a-z0-9]*}} = %[[THREADS]],
// WAVES-SAME: workgroup({{.*}} : memref<4xf32, #gpu.address_space<workgroup>>) private({{.*}} : memref<2xf32, #gpu.address_space<private>>)
// WAVES: gpu.barrier
// WAVES-NOT: gpu.barrier
// WAVES: gpu.terminator
// OUTLINED: gpu.launch_func @tiles_module::@tiles_module
// OUTLINED: gpu.func @tiles_module({{.*}}) workgroup({{.*}}) private({{.*}}) kernel
// OUTLINED: cf.cond_br
func.func @tiles(%all: memref<8xf32>) {
  %c3 = arith.constant 3 : index
  %token = air.launch @outer async (%b) in (%nb = %c3) args(%global = %all) : memref<8xf32> {
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %tile = memref.alloc() : memref<4xf32, 1>
    air.dma_memcpy_nd (%tile[] [] [], %global[%c4] [4] [1]) {id = 7} : (memref<4xf32, 1>, memref<8xf32>)
    air.herd tile (%x) in (%nx = %c2) args(%shared = %tile) : memref<4xf32, 1> {
      %pair = memref.alloc() : memref<2xf32, 2>
      air.dma_memcpy_nd (%pair[] [] [], %shared[%x] [2] [2]) : (memref<2xf32, 2>, memref<4xf32, 1>)
    }
  }
  return
}

// TRANSLATED-LABEL: func.func @peer
// TRANSLATED: %[[DISTANCE:.*]] = arith.subi
// TRANSLATED: arith.addi %intptr, %[[DISTANCE]]
// TRANSLATED: memref.dim %arg0
// TRANSLATED: builtin.unrealized_conversion_cast {{.*}} to memref<?x3xf32>
func.func @peer(%own: memref<?x3xf32>, %from: index, %to: index, %bases: memref<?xindex>) -> memref<?x3xf32> {
  %theirs = air.translate %own, %from, %to, %bases : memref<?x3xf32>, memref<?xindex>
  return %theirs : memref<?x3xf32>
}

// LINE-LABEL: func.func @one_line
// LINE: air.translate %{{.*}}, %c1{{.*}}, %c0{{.*}}, %
// LINE: memref.atomic_rmw addi
// LINE: gpu.shuffle idx %{{.*}}, %c31_i32, %c32_i32
// LINE-NOT: air.channel
func.func @one_line(%words: memref<32xi32, #air.symmetric_heap>, %bases: memref<2xindex, #air.symmetric_heap>) {
  %c2 = arith.constant 2 : index
  air.rank (%r) in (%n = %c2) args(%w = %words, %b = %bases) : memref<32xi32, #air.symmetric_heap>, memref<2xindex, #air.symmetric_heap> {
    %c1 = arith.constant 1 : index
    %sends = arith.cmpi eq, %c1, %r : index
    scf.if %sends {
      air.herd tile (%x) in (%nx = %c1) args(%hw = %w, %hb = %b) : memref<32xi32, #air.symmetric_heap>, memref<2xindex, #air.symmetric_heap> {
        air.channel.put @line[%x] (%hw[] [] []) : (memref<32xi32, #air.symmetric_heap>)
      }
    } else {
      air.herd tile (%x) in (%nx = %c1) args(%hw = %w) : memref<32xi32, #air.symmetric_heap> {
        air.channel.get @line[%x] (%hw[] [] []) : (memref<32xi32, #air.symmetric_heap>)
      }
    }
  }
  return
}
