; RUN: accesses checked params=slice,scatter
; CHECK: usages: [Usage { shift: 2, kinds: 8 }, Usage { shift: 0, kinds: 9 }, Usage { shift: 2, kinds: 8 }]
; CHECK-SAME: shared: [SharedArray { offset: 0, bytes: Some(64), site: 0 }]
; CHECK-NOT: @tile
; CHECK: call i32 @__choir_check_bounds(ptr %scratch, i32 %{{.*}}, i32 0,
; CHECK: call i32 @__choir_check_inline(ptr %scratch, i32 %{{.*}}, i32 1,
; CHECK: call i32 @__choir_check_is_quiet(ptr %scratch, i32 %{{.*}}, i32 2,
; CHECK: [[ROOT:%.*]] = select i1 %which, i64
; CHECK: call i32 @__choir_check_anywhere(ptr %scratch, i32 %{{.*}}, i64 [[ROOT]],
@tile = internal addrspace(3) global [64 x i8] undef, align 16
declare ptr @__choir_op_pure_check_header()
declare i32 @__choir_op_pure_check_thread()
declare i1 @__choir_mark_access(i32, ptr, i32, ptr, i64, i32, i64, i128)
define void @kernel(ptr %x, i64 %x_len, ptr %y, i64 %y_len, ptr %fault, i1 %which, ptr %scratch) {
  %header = call ptr @__choir_op_pure_check_header()
  %thread = call i32 @__choir_op_pure_check_thread()
  call i1 @__choir_mark_access(i32 1, ptr %header, i32 %thread, ptr %x, i64 4, i32 3, i64 4, i128 0)
  call i1 @__choir_mark_access(i32 2, ptr %header, i32 %thread, ptr %y, i64 1, i32 0, i64 1, i128 0)
  call i1 @__choir_mark_access(i32 3, ptr %header, i32 %thread, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 16, i32 3, i64 4, i128 0)
  %either = select i1 %which, ptr %x, ptr %y
  call i1 @__choir_mark_access(i32 4, ptr %header, i32 %thread, ptr %either, i64 4, i32 3, i64 4, i128 0)
  ret void
}
