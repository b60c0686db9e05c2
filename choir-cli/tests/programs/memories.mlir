// Workgroup, private and dynamic shared memory, a constant table, a helper function and a copy.
memref.global "private" constant @table : memref<4xi32> = dense<[1000, 2000, 3000, 4000]>

func.func private @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %bytes = arith.constant 16 : i32
  %out = gpu.alloc host_shared () : memref<2x4xi32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %bytes
             workgroup(%tile : memref<4xi32, #gpu.address_space<workgroup>>)
             private(%own : memref<2xi32, #gpu.address_space<private>>) {
    %raw = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %dynamic = memref.view %raw[%c0][] : memref<?xi8, #gpu.address_space<workgroup>> to memref<4xi32, #gpu.address_space<workgroup>>
    %table = memref.get_global @table : memref<4xi32>
    %id = arith.index_cast %t : index to i32
    %entry = memref.load %table[%t] : memref<4xi32>
    %double = func.call @twice(%id) : (i32) -> i32
    memref.store %double, %tile[%t] : memref<4xi32, #gpu.address_space<workgroup>>
    memref.store %entry, %dynamic[%t] : memref<4xi32, #gpu.address_space<workgroup>>
    gpu.barrier
    %a = affine.load %tile[3] : memref<4xi32, #gpu.address_space<workgroup>>
    %mirror = affine.apply affine_map<()[t] -> (3 - t)>()[%t]
    %b = memref.load %dynamic[%mirror] : memref<4xi32, #gpu.address_space<workgroup>>
    %sum = arith.addi %a, %id : i32
    memref.store %sum, %own[%c0] : memref<2xi32, #gpu.address_space<private>>
    memref.store %b, %own[%c1] : memref<2xi32, #gpu.address_space<private>>
    %column = memref.subview %out[0, %t][2, 1][1, 1] : memref<2x4xi32> to memref<2xi32, strided<[4], offset: ?>>
    memref.copy %own, %column : memref<2xi32, #gpu.address_space<private>> to memref<2xi32, strided<[4], offset: ?>>
    gpu.terminator
  }
  %any = memref.cast %out : memref<2x4xi32> to memref<*xi32>
  // CHECK: [6, 7, 8, 9]
  // CHECK-NEXT: [4000, 3000, 2000, 1000]
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  return
}
func.func private @printMemrefI32(memref<*xi32>)
