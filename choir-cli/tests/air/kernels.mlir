// Kernels of two ranks that reach each other.

air.channel @stream [4] {channel_type = "gpu_symmetric_heap"}
air.channel @mirror [4] {channel_type = "gpu_symmetric_heap"}
air.channel @swap [] {channel_type = "gpu_symmetric_heap"}

func.func private @mgpuGetHeapBases() -> !llvm.ptr
func.func private @mgpuMemcpy(!llvm.ptr, !llvm.ptr, i64, !llvm.ptr)

func.func @main() {
  %c2 = arith.constant 2 : index
  air.rank (%r) in (%n = %c2) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %other = arith.subi %c1, %r : index
    %a = memref.alloc() {air.symmetric} : memref<4x4xi32>
    %own = gpu.alloc () : memref<4x4xi32>
    func.call @count(%r, %a) : (index, memref<4x4xi32>) -> ()
    func.call @count(%r, %own) : (index, memref<4x4xi32>) -> ()
    func.call @mgpuBarrier() : () -> ()

    // Each of four threads sends 20 rows on its wire, which holds fewer. Their order shows in the sum:
    // a row is halved and the next is added.
    // CHECK: [18, 20, 22, 24, 9, 11, 13, 15, 8, 10, 12, 14, 12, 14, 16, 18]
    air.launch () in () args(%rank = %r, %la = %a, %lo = %own) : index, memref<4x4xi32>, memref<4x4xi32> {
      %four = arith.constant 4 : index
      air.herd tile (%x) in (%nx = %four) args(%hr = %rank, %ha = %la, %ho = %lo) : index, memref<4x4xi32>, memref<4x4xi32> {
        %zero = arith.constant 0 : index
        %two = arith.constant 2 : i32
        %sends = arith.cmpi eq, %hr, %zero : index
        %row = memref.alloc() : memref<4xi32, 2>
        affine.for %i = 0 to 20 {
          scf.if %sends {
            %from = affine.apply affine_map<(i)[x] -> ((i + x) mod 4)>(%i)[%x]
            air.channel.put @stream[%x] (%ha[%from, 0] [4] [1]) : (memref<4x4xi32>)
          } else {
            air.channel.get @stream[%x] (%row[] [] []) : (memref<4xi32, 2>)
            affine.for %j = 0 to 4 {
              %0 = memref.load %ho[%x, %j] : memref<4x4xi32>
              %1 = memref.load %row[%j] : memref<4xi32, 2>
              %2 = arith.divsi %0, %two : i32
              %3 = arith.addi %1, %2 : i32
              memref.store %3, %ho[%x, %j] : memref<4x4xi32>
            }
          }
        }
      }
    }
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()

    // Each thread waits for a later or an earlier one of the other rank's, so none can run to its end first.
    // CHECK: [12, 13, 14, 15, 8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3]
    air.herd tile (%x) in (%nx = %c4) args(%peer = %other, %ha = %a, %ho = %own) : index, memref<4x4xi32>, memref<4x4xi32> {
      %opposite = affine.apply affine_map<()[x] -> (3 - x)>()[%x]
      air.channel.put @mirror[%x] (%ha[%x, 0] [4] [1]) : (memref<4x4xi32>)
      air.channel.get @mirror[%peer, %opposite] (%ho[%x, 0] [4] [1]) : (memref<4x4xi32>)
    }
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()

    // A whole block puts once and gets once, from the rank that it names. Its threads then transpose the message.
    // CHECK: [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15]
    air.segment args(%peer = %other, %sa = %a, %so = %own) : index, memref<4x4xi32>, memref<4x4xi32> {
      %four = arith.constant 4 : index
      %tile = memref.alloc() : memref<4x4xi32, 1>
      air.channel.put @swap[] (%sa[] [] []) : (memref<4x4xi32>)
      air.channel.get @swap[%peer] (%tile[] [] []) : (memref<4x4xi32, 1>)
      air.herd tile (%x, %y) in (%nx = %four, %ny = %four) args(%t = %tile, %ho = %so) : memref<4x4xi32, 1>, memref<4x4xi32> {
        %0 = memref.load %t[%x, %y] : memref<4x4xi32, 1>
        memref.store %0, %ho[%y, %x] : memref<4x4xi32>
      }
    }
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()

    // A kernel's DMA reads rank 0's first two rows, and `air.translate` keeps a subview's place in its last two.
    // CHECK: [0, 1, 2, 3, 4, 5, 6, 7, 9, 10, 13, 14, 3, 7, 11, 15]
    %bases = gpu.alloc () : memref<2xindex>
    %address = memref.extract_aligned_pointer_as_index %bases : memref<2xindex> -> index
    %word = arith.index_cast %address : index to i64
    %pointer = llvm.inttoptr %word : i64 to !llvm.ptr
    %table = func.call @mgpuGetHeapBases() : () -> !llvm.ptr
    %bytes = arith.constant 16 : i64
    %stream = llvm.mlir.zero : !llvm.ptr
    func.call @mgpuMemcpy(%pointer, %table, %bytes, %stream) : (!llvm.ptr, !llvm.ptr, i64, !llvm.ptr) -> ()
    air.launch () in () args(%from = %r, %to = %other, %heaps = %bases, %la = %a, %lo = %own) : index, index, memref<2xindex>, memref<4x4xi32>, memref<4x4xi32> {
      air.dma_memcpy_nd (%lo[0, 0] [8] [1], %la[0, 0] [2, 4] [4, 1]) {src_rank = 0} : (memref<4x4xi32>, memref<4x4xi32>)
      %corner = memref.subview %la[2, 1] [2, 2] [1, 1] : memref<4x4xi32> to memref<2x2xi32, strided<[4, 1], offset: 9>>
      %theirs = air.translate %corner, %from, %to, %heaps : memref<2x2xi32, strided<[4, 1], offset: 9>>, memref<2xindex>
      air.dma_memcpy_nd (%lo[2, 0] [4] [1], %theirs[] [] []) : (memref<4x4xi32>, memref<2x2xi32, strided<[4, 1], offset: 9>>)
    }
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()
  }
  return
}
