// A memref keeps each `i1`, `i4` or `i24` in whole bytes of its own, and a vector packs them.
memref.global "private" constant @flags : memref<8xi1> = dense<[true, true, false, true, false, false, true, true]>
memref.global "private" constant @nibbles : memref<2x4xi4> = dense<[[1, -2, 3, -4], [5, -6, 7, -8]]>
memref.global "private" constant @triples : memref<4xi24> = dense<[1, -2, 70000, 4]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %one = arith.addi %t, %c1 : index
    %mask = arith.constant dense<[true, false, true, true]> : vector<4xi1>

    %flags = memref.get_global @flags : memref<8xi1>
    %all = vector.load %flags[%t] : memref<8xi1>, vector<8xi1>
    %bits = llvm.bitcast %all : vector<8xi1> to i8
    %word = arith.extui %bits : i8 to i32
    // CHECK: flags cb
    gpu.printf "flags %x\n", %word : i32

    %nibbles = memref.get_global @nibbles : memref<2x4xi4>
    %padding = arith.constant -1 : i4
    %column = vector.transfer_read %nibbles[%t, %one], %padding : memref<2x4xi4>, vector<2x4xi4>
    %flat = vector.shape_cast %column : vector<2x4xi4> to vector<8xi4>
    %packed = llvm.bitcast %flat : vector<8xi4> to i32
    // CHECK-NEXT: nibbles f87afc3e
    gpu.printf "nibbles %x\n", %packed : i32

    %triples = memref.get_global @triples : memref<4xi24>
    %nines = arith.constant dense<9> : vector<4xi24>
    %some = vector.maskedload %triples[%t], %mask, %nines : memref<4xi24>, vector<4xi1>, vector<4xi24> into vector<4xi24>
    %sum = vector.reduction <add>, %some : vector<4xi24> into i24
    %wide = arith.extsi %sum : i24 to i32
    // CHECK-NEXT: triples 70014
    gpu.printf "triples %d\n", %wide : i32

    // Each kind of store fills a row, and scalar loads read them back.
    %rows = memref.alloca() : memref<4x4xi4>
    %zero = arith.constant 0 : i4
    linalg.fill ins(%zero : i4) outs(%rows : memref<4x4xi4>)
    %c2 = arith.constant 2 : index
    %c3 = arith.constant 3 : index
    %c4 = arith.constant 4 : index
    %values = arith.constant dense<[1, 2, 3, -1]> : vector<4xi4>
    vector.store %values, %rows[%t, %t] : memref<4x4xi4>, vector<4xi4>
    vector.maskedstore %rows[%one, %t], %mask, %values : memref<4x4xi4>, vector<4xi1>, vector<4xi4>
    vector.compressstore %rows[%c2, %t], %mask, %values : memref<4x4xi4>, vector<4xi1>, vector<4xi4>
    %spread = vector.expandload %nibbles[%t, %t], %mask, %values : memref<2x4xi4>, vector<4xi1>, vector<4xi4> into vector<4xi4>
    %last = memref.subview %rows[3, 0] [1, 4] [1, 1] : memref<4x4xi4> to memref<4xi4, strided<[1], offset: 12>>
    vector.mask %mask { vector.transfer_write %spread, %last[%t] : vector<4xi4>, memref<4xi4, strided<[1], offset: 12>> } : vector<4xi1>
    // CHECK-NEXT: 1 2 3 -1 1 0 3 -1 1 3 -1 0 1 0 -2 3
    scf.for %row = %c0 to %c4 step %c1 {
      scf.for %at = %c0 to %c4 step %c1 {
        %stored = memref.load %rows[%row, %at] : memref<4x4xi4>
        %number = arith.extsi %stored : i4 to i32
        gpu.printf "%d ", %number : i32
      }
    }
    gpu.printf "\n"
    gpu.terminator
  }
  %flags = memref.get_global @flags : memref<8xi1>
  %all = vector.load %flags[%c0] : memref<8xi1>, vector<8xi1>
  // CHECK-NEXT: ( 1, 1, 0, 1, 0, 0, 1, 1 )
  vector.print %all : vector<8xi1>
  return
}
