// The host's channels between three ranks.

air.channel @queue [] {channel_type = "gpu_symmetric_heap"}
air.channel @gather [] {channel_type = "gpu_symmetric_heap"}
air.channel @ring [] {channel_type = "gpu_symmetric_heap"}
air.channel @wires [2] {channel_type = "gpu_symmetric_heap"}

func.func @main() {
  %c3 = arith.constant 3 : index
  air.rank (%r) in (%n = %c3) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %a = memref.alloc() {air.symmetric} : memref<4x4xi32>
    %own = gpu.alloc () : memref<4x4xi32>
    func.call @count(%r, %a) : (index, memref<4x4xi32>) -> ()

    // Messages keep their order and their contents, though the source changes before they are taken.
    // CHECK: [0, 4, 8, 12, 212, 213, 214, 215, 12, 13, 14, 15, 200, 204, 208, 212]
    air.channel.put @queue[] (%a[0, 0] [4] [4]) : (memref<4x4xi32>)
    air.channel.put @queue[] (%a[3, 0] [4] [1]) : (memref<4x4xi32>)
    func.call @count(%n, %a) : (index, memref<4x4xi32>) -> ()
    air.channel.get @queue[%c0] (%own[0, 0] [4] [1]) : (memref<4x4xi32>)
    air.channel.get @queue[%c2] (%own[3, 0] [4] [1]) : (memref<4x4xi32>)
    air.channel.get @queue[%c0] (%own[2, 0] [4] [1]) : (memref<4x4xi32>)
    air.channel.get @queue[%c2] (%own[1, 0] [4] [1]) : (memref<4x4xi32>)
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()

    // Only rank 1 gets, and the others go on to a barrier.
    // CHECK: [200, 201, 202, 203, 204, 205, 206, 207, 0, 1, 2, 3, 4, 5, 6, 7]
    func.call @count(%r, %a) : (index, memref<4x4xi32>) -> ()
    %is_root = arith.cmpi eq, %r, %c1 : index
    scf.if %is_root {
      air.channel.get @gather[%c2] (%own[0, 0] [8] [1]) : (memref<4x4xi32>)
      air.channel.get @gather[%c0] (%own[2, 0] [8] [1]) : (memref<4x4xi32>)
    } else {
      air.channel.put @gather[] (%a[0, 0] [2, 4] [4, 1]) : (memref<4x4xi32>)
    }
    func.call @mgpuBarrier() : () -> ()
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()

    // With one put before one get, the get reads the same round's put, from whichever rank it names.
    // CHECK: [100, 101, 102, 103, 204, 205, 206, 207, 8, 9, 10, 11, 112, 113, 114, 115]
    affine.for %round = 0 to 4 {
      %peer = affine.apply affine_map<(round)[r] -> ((round + r) mod 3)>(%round)[%r]
      air.channel.put @ring[] (%a[%round, 0] [4] [1]) : (memref<4x4xi32>)
      air.channel.get @ring[%peer] (%own[%round, 0] [4] [1]) : (memref<4x4xi32>)
    }
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()

    // One rank puts, so the indices are wires.
    // CHECK: [208, 209, 210, 211, 212, 213, 214, 215, 200, 201, 202, 203, 204, 205, 206, 207]
    %is_last = arith.cmpi eq, %r, %c2 : index
    scf.if %is_last {
      air.channel.put @wires[%c0] (%a[0, 0] [8] [1]) : (memref<4x4xi32>)
      air.channel.put @wires[%c1] (%a[2, 0] [8] [1]) : (memref<4x4xi32>)
    }
    air.channel.get @wires[%c1] (%own[0, 0] [8] [1]) : (memref<4x4xi32>)
    air.channel.get @wires[%c0] (%own[2, 0] [8] [1]) : (memref<4x4xi32>)
    func.call @show(%r, %own) : (index, memref<4x4xi32>) -> ()
  }
  return
}
