// No cores. One memory tile splits each object, two cores' DMAs pass the parts on, and another joins them the other
// way round, after two objects that it starts with.

aie.device(npu1_2col) {
  %shim = aie.tile(0, 0)
  %splits = aie.tile(0, 1)
  %joins = aie.tile(1, 1)
  %left = aie.tile(0, 4)
  %right = aie.tile(1, 2)
  aie.objectfifo @in(%shim, {%splits}, 2 : i32) : !aie.objectfifo<memref<6xi32>>
  aie.objectfifo @head(%splits, {%left}, 2 : i32) : !aie.objectfifo<memref<2xi32>>
  aie.objectfifo @tail(%splits, {%right}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.objectfifo.link [@in] -> [@head, @tail] ([] [0, 2])
  aie.objectfifo @head2(%left, {%joins}, 2 : i32) : !aie.objectfifo<memref<2xi32>>
  aie.objectfifo @tail2(%right, {%joins}, 2 : i32) : !aie.objectfifo<memref<4xi32>>
  aie.objectfifo.link [@head] -> [@head2] ([] [])
  aie.objectfifo.link [@tail] -> [@tail2] ([] [])
  aie.objectfifo @out(%joins, {%shim}, 2 : i32) : !aie.objectfifo<memref<6xi32>>
    = [dense<-1> : memref<6xi32>, dense<-2> : memref<6xi32>]
  aie.objectfifo.link [@tail2, @head2] -> [@out] ([0, 4] [])

  aie.runtime_sequence(%x: memref<30xi32>, %y: memref<42xi32>) {
    aiex.npu.dma_memcpy_nd(%x[0, 0, 0, 0][1, 1, 1, 30][0, 0, 0, 1]) {metadata = @in, id = 0 : i64} : memref<30xi32>
    aiex.npu.dma_memcpy_nd(%y[0, 0, 0, 0][1, 1, 1, 42][0, 0, 0, 1]) {metadata = @out, id = 1 : i64} : memref<42xi32>
    aiex.npu.dma_wait {symbol = @out}
  }
}
