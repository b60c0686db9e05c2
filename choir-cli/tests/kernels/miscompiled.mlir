// What LLVM 22 gets wrong in PTX, under a name that PTX reserves. The arguments are true, 1 and -1.
gpu.module @m {
  llvm.mlir.global internal @mode(1 : i2) : i2
  llvm.mlir.global internal constant @rows(dense<[[1, 2, 3], [10, 20, 30]]> : vector<2x3xi32>) : !llvm.array<2 x vector<3xi32>>
  llvm.mlir.global internal constant @fifty(50 : i32) : i32
  llvm.mlir.global internal constant @entry() : !llvm.struct<packed (i8, ptr)> {
    %empty = llvm.mlir.zero : !llvm.struct<packed (i8, ptr)>
    %fifty = llvm.mlir.addressof @fifty : !llvm.ptr
    %entry = llvm.insertvalue %fifty, %empty[1] : !llvm.struct<packed (i8, ptr)>
    llvm.return %entry : !llvm.struct<packed (i8, ptr)>
  }
  memref.global "private" @line : memref<40xi32> = dense<7>

  gpu.func @WARP_SZ(%flag: i1, %one: i64, %minus: i32) kernel {
    %half = arith.sitofp %flag : i1 to bf16
    %zero = arith.constant 0.0 : bf16
    %is_negative = arith.cmpf olt, %half, %zero : bf16
    cf.assert %is_negative, "a signed `true` is -1"

    %float = arith.sitofp %minus : i32 to f32
    %back = arith.fptosi %float : f32 to i1
    cf.assert %back, "-1 is a signed `true`"

    %c31 = arith.constant 31 : i32
    %top = arith.shli %minus, %c31 overflow<nsw> : i32
    %wide = arith.extsi %top : i32 to i64
    %least = arith.muli %wide, %one : i64
    %wanted = arith.constant -2147483648 : i64
    %keeps_sign = arith.cmpi eq, %least, %wanted : i64
    cf.assert %keeps_sign, "a shift into the top bit is negative"

    %at = llvm.mlir.addressof @mode : !llvm.ptr
    %mode = llvm.load volatile %at : !llvm.ptr -> i2
    %number = arith.extui %mode : i2 to i64
    %is_one = arith.cmpi eq, %number, %one : i64
    cf.assert %is_one, "a global of two bits"

    %table = llvm.mlir.addressof @rows : !llvm.ptr
    %row = llvm.getelementptr %table[%one] : (!llvm.ptr, i64) -> !llvm.ptr, vector<3xi32>
    %lanes = llvm.load %row : !llvm.ptr -> vector<3xi32>
    %sum = vector.reduction <add>, %lanes : vector<3xi32> into i32
    %c60 = arith.constant 60 : i32
    %is_aligned = arith.cmpi eq, %sum, %c60 : i32
    cf.assert %is_aligned, "each row of three is padded"

    %entry = llvm.mlir.addressof @entry : !llvm.ptr
    %field = llvm.getelementptr %entry[%one] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    %pointer = llvm.load %field {alignment = 1} : !llvm.ptr -> !llvm.ptr
    %pointee = llvm.load %pointer : !llvm.ptr -> i32
    %c50 = arith.constant 50 : i32
    %is_found = arith.cmpi eq, %pointee, %c50 : i32
    cf.assert %is_found, "a packed constant holds a pointer"

    %c0 = arith.constant 0 : index
    %next = arith.index_cast %one : i64 to index
    %later = arith.addi %next, %next : index
    %line = memref.get_global @line : memref<40xi32>
    memref.store %minus, %line[%c0] : memref<40xi32>
    %moved = vector.load %line[%c0] : memref<40xi32>, vector<32xi32>
    vector.store %moved, %line[%next] : memref<40xi32>, vector<32xi32>
    %third = memref.load %line[%later] : memref<40xi32>
    %is_kept = arith.cmpi ne, %third, %minus : i32
    cf.assert %is_kept, "a vector is loaded whole before it is stored"
    gpu.return
  }
}
