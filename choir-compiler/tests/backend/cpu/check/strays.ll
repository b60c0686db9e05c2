; RUN: strays
; CHECK: call void @__choir_check_offer(ptr %scratch, i32 %{{.*}}, i32 0)
; CHECK-NEXT: %theirs = call
; CHECK-NEXT: [[ORIGIN:%.*]] = call i32 @__choir_check_receive(ptr %scratch, i32 %{{.*}}, i32 5, i32 2, i32 1, i32 32)
; CHECK: [[CHOSEN:%.*]] = select i1 %is_there, i32 [[ORIGIN]], i32 0
; CHECK-NOT: @__choir_check_offer
; CHECK: call void @__choir_check_stored(ptr %scratch, i32 0, i32 6, i32 [[CHOSEN]])
declare i32 @__choir_op_shuffle_down_i32(i64, i32, i32, i32)
declare i1 @__choir_mark_access(i32, ptr, i32, ptr, i64, i32, i64, i128)
define void @kernel(ptr %y, i32 %own, i1 %is_there, ptr %scratch) {
  %theirs = call i32 @__choir_op_shuffle_down_i32(i64 -1, i32 %own, i32 1, i32 32) "choir-site"="5"
  %sum = add i32 %own, %theirs
  %kept = select i1 %is_there, i32 %sum, i32 %own
  %never_stored = call i32 @__choir_op_shuffle_down_i32(i64 -1, i32 %kept, i32 2, i32 32)
  %bits = zext i32 %kept to i128
  call i1 @__choir_mark_access(i32 6, ptr %scratch, i32 0, ptr %y, i64 4, i32 0, i64 4, i128 %bits)
  ret void
}
