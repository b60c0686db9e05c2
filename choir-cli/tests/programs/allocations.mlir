// Allocations inside kernels, memory spaces given by number or not at all, and a global that two kernels only read.
memref.global "private" @table : memref<4xi32> = dense<[10, 20, 30, 40]>
memref.global "private" @tile : memref<4xi32, #gpu.address_space<workgroup>>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %first = gpu.alloc () : memref<4xi32, 1>
  %second = gpu.alloc () : memref<4xi32, #gpu.address_space<global>>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) private(%own : memref<2xi32, 5>) {
    %table = memref.get_global @table : memref<4xi32>
    %entry = memref.load %table[%t] : memref<4xi32>
    %common = memref.alloc() : memref<4xi32, 3>
    memref.store %entry, %common[%t] : memref<4xi32, 3>
    gpu.barrier
    %mirror = arith.subi %c3, %t : index
    %half = arith.remui %t, %c2 : index
    %other = memref.load %common[%mirror] : memref<4xi32, 3>
    memref.store %other, %own[%half] : memref<2xi32, 5>
    %zero = arith.constant 0 : i32
    %thrice = scf.for %round = %c0 to %c3 step %c1 iter_args(%sum = %zero) -> i32 {
      %heap = memref.alloc() : memref<4xi32>
      %value = memref.alloca_scope -> i32 {
        %stack = memref.alloca() : memref<2xi32, 5>
        memref.copy %own, %stack : memref<2xi32, 5> to memref<2xi32, 5>
        %copied = memref.load %stack[%half] : memref<2xi32, 5>
        memref.alloca_scope.return %copied : i32
      }
      memref.store %value, %heap[%round] : memref<4xi32>
      %back = memref.load %heap[%round] : memref<4xi32>
      memref.dealloc %heap : memref<4xi32>
      %next = arith.addi %sum, %back : i32
      scf.yield %next : i32
    }
    memref.store %thrice, %first[%t] : memref<4xi32, 1>
    gpu.terminator
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1)
             workgroup(%common : memref<4xi32>) private(%own : memref<2xi32>) {
    %table = memref.get_global @table : memref<4xi32>
    %tile = memref.get_global @tile : memref<4xi32, #gpu.address_space<workgroup>>
    %entry = memref.load %table[%t] : memref<4xi32>
    memref.store %entry, %tile[%t] : memref<4xi32, #gpu.address_space<workgroup>>
    %mine = memref.load %first[%t] : memref<4xi32, 1>
    %mirror = arith.subi %c3, %t : index
    memref.store %mine, %common[%mirror] : memref<4xi32>
    gpu.barrier
    %a = memref.load %tile[%c1] : memref<4xi32, #gpu.address_space<workgroup>>
    memref.store %a, %own[%c0] : memref<2xi32>
    %b = memref.load %common[%t] : memref<4xi32>
    %kept = memref.load %own[%c0] : memref<2xi32>
    %sum = arith.addi %kept, %b : i32
    memref.store %sum, %second[%t] : memref<4xi32, #gpu.address_space<global>>
    gpu.terminator
  }
  %host = memref.alloc() : memref<4xi32>
  gpu.memcpy %host, %second : memref<4xi32>, memref<4xi32, #gpu.address_space<global>>
  %result = vector.load %host[%c0] : memref<4xi32>, vector<4xi32>
  // CHECK: ( 50, 80, 110, 140 )
  vector.print %result : vector<4xi32>
  return
}
