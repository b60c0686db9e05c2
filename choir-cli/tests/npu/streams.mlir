// One core reads its stream and hands a vector down a cascade. The next scales that in bf16, by a factor from the
// sequence, adds a constant, and writes its own stream.

aie.device(npu1_2col) {
  %shim = aie.tile(0, 0)
  %west = aie.tile(0, 2)
  %east = aie.tile(1, 2)
  %factor = aie.buffer(%east) {sym_name = "the factor"} : memref<1xi32, 2>
  aie.flow(%shim, DMA : 0, %west, Core : 0)
  aie.flow(%east, Core : 0, %shim, DMA : 0)
  aie.cascade_flow(%west, %east)
  aie.shim_dma_allocation @in(%shim, MM2S, 0)
  aie.shim_dma_allocation @out(%shim, S2MM, 0)
  memref.global "private" constant @addends : memref<2xi32> = dense<[100, 200]>

  func.func @scale(%x: i32, %by: memref<1xi32, 2>) -> i32 {
    %0 = arith.constant 0 : index
    %loaded = memref.load %by[%0] : memref<1xi32, 2>
    %a = arith.sitofp %x : i32 to bf16
    %b = arith.sitofp %loaded : i32 to bf16
    %product = arith.mulf %a, %b : bf16
    %size = math.absf %product : bf16
    %whole = arith.fptosi %size : bf16 to i32
    return %whole : i32
  }

  aie.core(%west) {
    %port = arith.constant 0 : i32
    %0 = arith.constant 0 : index
    %words = memref.alloca() : memref<16xi32>
    affine.for %i = 0 to 16 {
      %word = aie.get_stream(%port : i32) : i32
      memref.store %word, %words[%i] : memref<16xi32>
    }
    %all = vector.load %words[%0] : memref<16xi32>, vector<16xi32>
    aie.put_cascade(%all : vector<16xi32>)
    aie.end
  }

  aie.core(%east) {
    %port = arith.constant 0 : i32
    %addends = memref.get_global @addends : memref<2xi32>
    %all = aie.get_cascade() : vector<16xi32>
    affine.for %i = 0 to 16 {
      %word = vector.extract %all[%i] : i32 from vector<16xi32>
      %scaled = func.call @scale(%word, %factor) : (i32, memref<1xi32, 2>) -> i32
      %addend = affine.load %addends[%i mod 2] : memref<2xi32>
      %sum = arith.addi %scaled, %addend : i32
      aie.put_stream(%port : i32, %sum : i32)
    }
    aie.end
  }

  aie.runtime_sequence(%x: memref<16xi32>, %y: memref<16xi32>) {
    aiex.npu.rtp_write(@"the factor", 0, -3)
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 16][0, 0, 0, 1]) {metadata = @in, id = 0 : i64} : memref<16xi32>
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 16][0, 0, 0, 1]) {metadata = @out, id = 1 : i64} : memref<16xi32>
    aiex.npu.dma_wait {symbol = @out}
  }
}
