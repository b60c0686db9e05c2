// Each kernel is right if its first argument is zero.
gpu.module @bugs {
  gpu.func @reverse(%bug: i32, %y: memref<?xi32>) workgroup(%tile: memref<64xi32, #gpu.address_space<workgroup>>) kernel {
    %zero = arith.constant 0 : i32
    %last = arith.constant 63 : index
    %t = gpu.thread_id x
    %own = arith.index_cast %t : index to i32
    memref.store %own, %tile[%t] : memref<64xi32, #gpu.address_space<workgroup>> // reverse
    %is_right = arith.cmpi eq, %bug, %zero : i32
    scf.if %is_right {
      gpu.barrier
    }
    %other = arith.subi %last, %t : index
    %value = memref.load %tile[%other] : memref<64xi32, #gpu.address_space<workgroup>> // reverse
    %sum = gpu.all_reduce add %value uniform {} : (i32) -> i32
    memref.store %sum, %y[%t] : memref<?xi32>
    gpu.return
  }

  gpu.func @rows(%bug: index, %y: memref<4x8xf32>) kernel {
    %row = gpu.block_id x
    %t = gpu.thread_id x
    %column = arith.addi %t, %bug : index
    %one = arith.constant 1.0 : f32
    memref.store %one, %y[%row, %column] : memref<4x8xf32> // column
    gpu.return
  }

  gpu.func @vectors(%bug: index, %x: memref<?xf32>, %y: memref<?xf32>) kernel {
    %four = arith.constant 4 : index
    %t = gpu.thread_id x
    %own = arith.muli %t, %four : index
    %start = arith.addi %own, %bug : index
    %v = vector.load %x[%start] : memref<?xf32>, vector<4xf32> // tail
    vector.store %v, %y[%own] : memref<?xf32>, vector<4xf32>
    gpu.return
  }

  gpu.func @products(%bug: i32, %y: memref<2x2xf32>) kernel {
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : index
    %two = arith.constant 2.0 : f32
    %old = memref.atomic_rmw mulf %two, %y[%one, %one] : (f32, memref<2x2xf32>) -> f32 // peek
    %is_wrong = arith.cmpi ne, %bug, %zero : i32
    scf.if %is_wrong {
      %unused = memref.load %y[%one, %one] : memref<2x2xf32> // peek
    }
    gpu.return
  }

  gpu.func @copies(%bug: i32, %x: memref<32xf32>, %y: memref<32xf32>) workgroup(%tile: memref<32xf32, 3>) kernel {
    %zero = arith.constant 0 : i32
    %t = gpu.thread_id x
    %copy = nvgpu.device_async_copy %x[%t], %tile[%t], 1 : memref<32xf32> to memref<32xf32, 3> // copy
    %group = nvgpu.device_async_create_group %copy
    %is_right = arith.cmpi eq, %bug, %zero : i32
    scf.if %is_right {
      nvgpu.device_async_wait %group
    }
    %value = memref.load %tile[%t] : memref<32xf32, 3> // copy
    memref.store %value, %y[%t] : memref<32xf32>
    gpu.return
  }

  gpu.func @lanes(%bug: index, %y: memref<32xi32>) kernel {
    %one = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %t = gpu.thread_id x
    %takes_part = arith.cmpi uge, %t, %bug : index
    %value = scf.if %takes_part -> i32 {
      %theirs, %valid = gpu.shuffle xor %one, %one, %width : i32 // lanes
      scf.yield %theirs : i32
    } else {
      scf.yield %width : i32
    }
    memref.store %value, %y[%t] : memref<32xi32> // lanes
    gpu.return
  }

  gpu.func @arithmetic(%bug: i32, %y: memref<1xi32>) kernel {
    %first = arith.constant 0 : index
    %one = arith.constant 1 : i32
    %sum = arith.addi %bug, %one overflow<nsw> : i32 // flags
    %quotient = arith.divsi %one, %sum : i32 // divisor
    memref.store %quotient, %y[%first] : memref<1xi32>
    gpu.return
  }
}
