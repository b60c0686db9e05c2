; RUN: unchecked
; CHECK: [[FITS:%.*]] = icmp ult i64 %index, %len
; CHECK-NEXT: call void @__choir_mark_require(i32 0, i1 [[FITS]], i64 %len, i64 %index, i64 0)
; CHECK-NEXT: call ptr @"<[f32]>::get_unchecked::<usize>"
; CHECK-NEXT: ret i32 1
declare ptr @"<[f32]>::get_unchecked::<usize>"(ptr, i64, i64)
declare i32 @__choir_op_pure_target_copies_from(ptr)
define i32 @kernel(ptr %x, i64 %len, i64 %index) {
  call ptr @"<[f32]>::get_unchecked::<usize>"(ptr %x, i64 %len, i64 %index)
  %is_asynchronous = call i32 @__choir_op_pure_target_copies_from(ptr %x)
  ret i32 %is_asynchronous
}
