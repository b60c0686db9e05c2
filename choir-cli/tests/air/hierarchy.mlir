// Launches, segments and herds. No barrier is written anywhere.

func.func private @printMemrefI32(memref<*xi32>)

// It prints eight results, and zeroes them for the next kernel.
func.func private @show(%out: memref<8xi32>) {
  %host = memref.alloc() : memref<8xi32>
  air.dma_memcpy_nd (%host[] [] [], %out[] [] []) : (memref<8xi32>, memref<8xi32>)
  %any = memref.cast %host : memref<8xi32> to memref<*xi32>
  call @printMemrefI32(%any) : (memref<*xi32>) -> ()
  %zero = arith.constant 0 : i32
  gpu.memset %out, %zero : memref<8xi32>, i32
  return
}

func.func private @double(%cell: memref<1xi32, 2>) {
  %0 = affine.load %cell[0] : memref<1xi32, 2>
  %1 = arith.addi %0, %0 : i32
  affine.store %1, %cell[0] : memref<1xi32, 2>
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0 : i32
  // Element (i, j) is 8 * i + j.
  %counted = memref.alloc() : memref<8x8xi32>
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %n = affine.apply affine_map<(i, j) -> (8 * i + j)>(%i, %j)
      %v = arith.index_cast %n : index to i32
      affine.store %v, %counted[%i, %j] : memref<8x8xi32>
    }
  }
  %in = gpu.alloc () : memref<8x8xi32>
  gpu.memcpy %in, %counted : memref<8x8xi32>, memref<8x8xi32>
  %out = gpu.alloc () : memref<8xi32>
  gpu.memset %out, %zero : memref<8xi32>, i32

  // Column sums. One L2 tile is overwritten for each pair of rows, and L1 lives from herd to herd.
  // CHECK: [224, 232, 240, 248, 256, 264, 272, 280]
  air.launch (%b) in (%nb = %c2) args(%a = %in, %o = %out) : memref<8x8xi32>, memref<8xi32> {
    %column = affine.apply affine_map<()[b] -> (4 * b)>()[%b]
    air.segment args(%first = %column, %sa = %a, %so = %o) : index, memref<8x8xi32>, memref<8xi32> {
      %four = arith.constant 4 : index
      %none = arith.constant 0 : i32
      %sum = memref.alloc() : memref<1xi32, 2>
      affine.store %none, %sum[0] : memref<1xi32, 2>
      affine.for %row = 0 to 8 step 2 {
        %tile = memref.alloc() : memref<2x4xi32, 1>
        air.dma_memcpy_nd (%tile[] [] [], %sa[%row, %first] [2, 4] [8, 1]) : (memref<2x4xi32, 1>, memref<8x8xi32>)
        air.herd tile (%x) in (%nx = %four) args(%t = %tile, %s = %sum) : memref<2x4xi32, 1>, memref<1xi32, 2> {
          affine.for %k = 0 to 2 {
            %0 = affine.load %t[%k, symbol(%x)] : memref<2x4xi32, 1>
            %1 = affine.load %s[0] : memref<1xi32, 2>
            %2 = arith.addi %0, %1 : i32
            affine.store %2, %s[0] : memref<1xi32, 2>
          }
        }
        memref.dealloc %tile : memref<2x4xi32, 1>
      }
      air.herd tile (%x) in (%nx = %four) args(%f = %first, %s = %sum, %ho = %so) : index, memref<1xi32, 2>, memref<8xi32> {
        %at = arith.addi %f, %x : index
        air.dma_memcpy_nd (%ho[%at] [1] [1], %s[] [] []) : (memref<8xi32>, memref<1xi32, 2>)
      }
    }
  }
  call @show(%out) : (memref<8xi32>) -> ()

  // Herds of three shapes, one of them sized by an argument, and a segment's own update, which must happen once.
  // CHECK: [113, 12, 13, 14, 1, 2, 0, 0]
  air.launch () in () args(%o = %out, %n = %c2) : memref<8xi32>, index {
    air.segment args(%so = %o, %sn = %n) : memref<8xi32>, index {
      %one = arith.constant 1 : index
      %two = arith.constant 2 : index
      %three = arith.constant 3 : index
      %four = arith.addi %sn, %two : index
      air.herd tile (%x, %y) in (%nx = %two, %ny = %three) args(%ho = %so) : memref<8xi32> {
        %at = affine.apply affine_map<()[x, y] -> (x + 2 * y)>()[%x, %y]
        %0 = affine.apply affine_map<()[at] -> (at mod 4 + 1)>()[%at]
        %1 = arith.index_cast %0 : index to i32
        memref.store %1, %ho[%at] : memref<8xi32>
      }
      air.herd tile (%x, %y) in (%nx = %one, %ny = %four) args(%ho = %so) : memref<8xi32> {
        %ten = arith.constant 10 : i32
        %0 = memref.atomic_rmw addi %ten, %ho[%y] : (i32, memref<8xi32>) -> i32
      }
      %hundred = arith.constant 102 : i32
      %old = affine.load %so[0] : memref<8xi32>
      %new = arith.addi %old, %hundred : i32
      affine.store %new, %so[0] : memref<8xi32>
    }
  }
  call @show(%out) : (memref<8xi32>) -> ()

  // No herd at all. The copy transposes a corner of a subview, and its sides have different shapes.
  // CHECK: [18, 26, 34, 42, 19, 27, 35, 43]
  air.launch (%b) in (%nb = %c1) args(%a = %in, %o = %out) : memref<8x8xi32>, memref<8xi32> {
    %view = memref.subview %a[1, 1] [6, 6] [1, 1] : memref<8x8xi32> to memref<6x6xi32, strided<[8, 1], offset: 9>>
    air.dma_memcpy_nd (%o[0] [4, 2] [2, 1], %view[1, 1] [2, 4] [1, 8]) : (memref<8xi32>, memref<6x6xi32, strided<[8, 1], offset: 9>>)
  }
  call @show(%out) : (memref<8xi32>) -> ()

  // Tokens, an unrolled segment with no launch around it, and a function that takes L1.
  // CHECK: [0, 18, 36, 54, 0, 0, 0, 0]
  %ready = air.wait_all async
  %done = air.segment async [%ready] unroll (%u) in (%nu = %c4) args(%a = %in, %o = %out) : memref<8x8xi32>, memref<8xi32> {
    %one = arith.constant 1 : index
    air.herd tile (%x) in (%nx = %one) args(%at = %u, %ha = %a, %ho = %o) : index, memref<8x8xi32>, memref<8xi32> {
      %made, %cell = air.execute -> (memref<1xi32, 2>) {
        %0 = memref.alloc() : memref<1xi32, 2>
        air.execute_terminator %0 : memref<1xi32, 2>
      }
      %read = air.dma_memcpy_nd async [%made] (%cell[] [] [], %ha[%at, %at] [1] [1]) : (memref<1xi32, 2>, memref<8x8xi32>)
      %last = affine.for %i = 0 to 1 iter_args(%before = %read) -> !air.async.token {
        %after = air.execute [%before] {
          func.call @double(%cell) : (memref<1xi32, 2>) -> ()
        }
        affine.yield %after : !air.async.token
      }
      air.dma_memcpy_nd [%last] (%ho[%at] [1] [1], %cell[] [] []) : (memref<8xi32>, memref<1xi32, 2>)
    }
  }
  air.wait_all [%done]
  call @show(%out) : (memref<8xi32>) -> ()

  // A segment that asks for its thread's id divides the work itself, so these copies are each one thread's own.
  // CHECK: [0, 1, 8, 9, 16, 17, 0, 0]
  air.segment args(%a = %in, %o = %out) : memref<8x8xi32>, memref<8xi32> {
    %three = arith.constant 3 : index
    %four = arith.constant 4 : index
    %thread = gpu.thread_id x
    %copies = arith.cmpi ult, %thread, %three : index
    scf.if %copies {
      %at = arith.addi %thread, %thread : index
      air.dma_memcpy_nd (%o[%at] [2] [1], %a[%thread, 0] [2] [1]) : (memref<8xi32>, memref<8x8xi32>)
    }
    air.herd tile (%x) in (%nx = %four)
  }
  call @show(%out) : (memref<8xi32>) -> ()

  // A herd that speaks of lanes has 64 for each element, on any hardware: each adds up their numbers.
  // CHECK: [2016, 2016, 0, 0, 0, 0, 0, 0]
  // NARROW: [28, 28, 0, 0, 0, 0, 0, 0]
  air.herd tile (%x) in (%nx = %c2) args(%o = %out) : memref<8xi32> {
    %lane = gpu.lane_id
    %0 = arith.index_cast %lane : index to i32
    %1 = memref.atomic_rmw addi %0, %o[%x] : (i32, memref<8xi32>) -> i32
  }
  call @show(%out) : (memref<8xi32>) -> ()

  // A herd with no lanes runs once beside one that has them, and so does a segment's call.
  // CHECK: [2, 1, 0, 0, 0, 0, 0, 0]
  air.segment args(%o = %out) : memref<8xi32> {
    %two = arith.constant 2 : index
    %first = arith.constant 0 : index
    air.herd tile (%x) in (%nx = %two) args(%ho = %o) : memref<8xi32> {
      %0 = func.call @increment(%ho, %x) : (memref<8xi32>, index) -> i32
    }
    air.herd tile (%x) in (%nx = %two) { %lane = gpu.lane_id }
    %unused = func.call @increment(%o, %first) : (memref<8xi32>, index) -> i32
  }
  call @show(%out) : (memref<8xi32>) -> ()
  return
}

func.func @increment(%all: memref<8xi32>, %at: index) -> i32 {
  %one = arith.constant 1 : i32
  %cell = memref.alloca() : memref<1xi32>
  linalg.fill ins(%one : i32) outs(%cell : memref<1xi32>)
  %step = affine.load %cell[0] : memref<1xi32>
  %0 = memref.load %all[%at] : memref<8xi32>
  %1 = arith.addi %0, %step : i32
  memref.store %1, %all[%at] : memref<8xi32>
  return %1 : i32
}
