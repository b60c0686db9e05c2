// Tiles with no places, in the spelling that IRON prints. Each of two cores scales half of every 16 elements, which the
// memory tile has transposed. The second waits for its lock by a count that it reads.
aie.device(npu2) {
  %a = aie.logical_tile<CoreTile>(?, ?)
  %b = aie.logical_tile<CoreTile>(?, ?)
  %split = aie.logical_tile<MemTile>(?, ?)
  %join = aie.logical_tile<MemTile>(?, ?)
  %source = aie.logical_tile<ShimNOCTile>(?, ?)
  %sink = aie.logical_tile<ShimNOCTile>(?, ?)
  aie.objectfifo @in(%source, {%split dimensionsFromStream [<size = 4, stride = 1>, <size = 2, stride = 4>]}, 2 : i32)
      : !aie.objectfifo<memref<16xi32>>
  aie.objectfifo @in_a(%split, {%a}, 2 : i32) {prod_dma_channel = 3 : i32} : !aie.objectfifo<memref<8xi32>>
  aie.objectfifo @in_b(%split, {%b}, 2 : i32) : !aie.objectfifo<memref<8xi32>> -> !aie.objectfifo<memref<1xi32>>
  aie.objectfifo.link [@in] -> [@in_a, @in_b]([] [0, 8])
  aie.objectfifo @out_a(%a, {%join}, 2 : i32) : !aie.objectfifo<memref<8xi32>>
  aie.objectfifo @out_b(%b, {%join}, 2 : i32) {aie_stream = 0 : i32, aie_stream_port = 0 : i32} : !aie.objectfifo<memref<8xi32>>
  aie.objectfifo @out(%join, {%sink}, 2 : i32) : !aie.objectfifo<memref<16xi32>>
  aie.objectfifo.link [@out_a, @out_b] -> [@out]([0, 8] [])
  %counts = aie.buffer(%b) {sym_name = "counts"} : memref<2xi32> = dense<[0, 2]>
  %factor = aie.buffer(%b) {sym_name = "factor"} : memref<1xi32>
  %ready = aie.lock(%b) {init = 1 : i32}
  aie.core(%a) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %ever = arith.constant 9223372036854775807 : index
    scf.for %round = %c0 to %ever step %c1 {
      %0 = aie.objectfifo.acquire @in_a(Consume, 1) : !aie.objectfifosubview<memref<8xi32>>
      %1 = aie.objectfifo.subview.access %0[0] : !aie.objectfifosubview<memref<8xi32>> -> memref<8xi32>
      %2 = aie.objectfifo.acquire @out_a(Produce, 1) : !aie.objectfifosubview<memref<8xi32>>
      %3 = aie.objectfifo.subview.access %2[0] : !aie.objectfifosubview<memref<8xi32>> -> memref<8xi32>
      scf.for %i = %c0 to %c8 step %c1 {
        %x = memref.load %1[%i] : memref<8xi32>
        %y = arith.addi %x, %x : i32
        memref.store %y, %3[%i] : memref<8xi32>
      }
      aie.objectfifo.release @in_a(Consume, 1)
      aie.objectfifo.release @out_a(Produce, 1)
    }
    aie.end
  }
  aie.core(%b) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %port = arith.constant 0 : i32
    %none = memref.load %counts[%c0] : memref<2xi32>
    %two = memref.load %counts[%c1] : memref<2xi32>
    aie.use_lock(%ready, AcquireGreaterEqual, %none)
    aie.use_lock(%ready, AcquireGreaterEqual, %two)
    %scale = memref.load %factor[%c0] : memref<1xi32>
    cf.br ^next
  ^next:
    %0 = aie.objectfifo.acquire @in_b(Consume, 1) : !aie.objectfifosubview<memref<1xi32>>
    %1 = aie.objectfifo.subview.access %0[0] : !aie.objectfifosubview<memref<1xi32>> -> memref<1xi32>
    %x = memref.load %1[%c0] : memref<1xi32>
    %y = arith.muli %x, %scale : i32
    aie.put_stream(%port : i32, %y : i32)
    aie.objectfifo.release @in_b(Consume, 1)
    cf.br ^next
  }
  aie.runtime_sequence(%x: memref<320xi32>, %y: memref<320xi32>) {
    %c0 = arith.constant 0 : i32
    %c3 = arith.constant 3 : i32
    %c16 = arith.constant 16 : i32
    %c320 = arith.constant 320 : i32
    aiex.npu.rtp_write(@factor, 0, %c3) : i32
    aiex.set_lock(%ready, 2)
    %all = aiex.dma_configure_task_for @out {
      aie.dma_bd(%y : memref<320xi32> offset = 0 len = 320 sizes = [1, 1, 1, 320] strides = [0, 0, 0, 1])
      aie.end
    } {issue_token = true}
    aiex.dma_start_task(%all)
    scf.for %start = %c0 to %c320 step %c16 : i32 {
      %part = aiex.dma_configure_task_for @in {
        aie.dma_bd(%x : memref<320xi32> offset = %start len = 16)
        aie.end
      } {issue_token = true}
      aiex.dma_start_task(%part)
      aiex.dma_await_task(%part)
    }
    aiex.dma_await_task(%all)
  }
}
