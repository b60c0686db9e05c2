// Each operation of `pto` that is `Packed`, in the generic form. Neither initialiser has `operandSegmentSizes`.
!sums = !pto.tile_buf<acc, 16x32xf32, blayout=col_major, slayout=row_major, fractal=1024>
!whole = !pto.tile_buf<mat, 16x32xf32, blayout=col_major, slayout=row_major>
!part = !pto.tile_buf<vec, 8x32xf32>

func.func @cube(%ring: !pto.ptr<f32>, %c2v: i32, %v2c: i32, %sums: !sums) {
  "pto.aic_initialize_pipe"(%ring, %c2v, %v2c) <{dir_mask = 3 : i8, nosplit = false, slot_size = 2048 : i32}>
      : (!pto.ptr<f32>, i32, i32) -> ()
  "pto.tpush_to_aiv"(%sums) <{split = 1 : i8}> : (!sums) -> ()
  %whole = "pto.tpop_from_aiv"() <{split = 2 : i8}> : () -> !whole
  "pto.tfree_from_aiv"() <{split = 2 : i8}> : () -> ()
  return
}

func.func @vector(%c2v: i32, %v2c: i32) {
  "pto.aiv_initialize_pipe"(%c2v, %v2c) <{dir_mask = 3 : i8, slot_size = 2048 : i32}> : (i32, i32) -> ()
  %part = "pto.tpop_from_aic"() <{split = 1 : i8}> : () -> !part
  "pto.tpush_to_aic"(%part) <{split = 2 : i8}> : (!part) -> ()
  "pto.tfree_from_aic"() <{split = 1 : i8}> : () -> ()
  return
}
