; RUN: rows_in_place

; CHECK-LABEL: @neighbours(
; CHECK-NOT: call
; CHECK: getelementptr inbounds float, ptr %from, i64 %x
; CHECK-NEXT: load float
; CHECK-NEXT: freeze
; CHECK: getelementptr inbounds float, ptr %from, i64 %next
define float @neighbours(ptr %from, i64 %x) {
  %first = alloca [17 x float]
  %row = alloca [17 x float]
  call void @__choir_racy_load(ptr %first, ptr %from, i64 68, i64 4)
  call void @llvm.memcpy.p0.p0.i64(ptr %row, ptr %first, i64 68, i1 false)
  %here = getelementptr float, ptr %row, i64 %x
  %own = load float, ptr %here
  %next = add i64 %x, 1
  %there = getelementptr float, ptr %row, i64 %next
  %other = load float, ptr %there
  %sum = fadd float %own, %other
  ret float %sum
}

; CHECK-LABEL: @may_be_read_twice(
; CHECK: call void @__choir_racy_load
define i1 @may_be_read_twice(ptr %from, i64 %x, i64 %y) {
  %row = alloca [17 x i32]
  call void @__choir_racy_load(ptr %row, ptr %from, i64 68, i64 4)
  %here = getelementptr i32, ptr %row, i64 %x
  %own = load i32, ptr %here
  %there = getelementptr i32, ptr %row, i64 %y
  %other = load i32, ptr %there
  %same = icmp eq i32 %own, %other
  ret i1 %same
}

; CHECK-LABEL: @read_in_a_loop(
; CHECK: call void @__choir_racy_load
define void @read_in_a_loop(ptr %from, i64 %x) {
  %row = alloca [17 x i8]
  call void @__choir_racy_load(ptr %row, ptr %from, i64 17, i64 1)
  br label %top
top:
  %here = getelementptr i8, ptr %row, i64 %x
  %again = load i1, ptr %here
  br i1 %again, label %top, label %done
done:
  ret void
}

; CHECK-LABEL: @read_after_a_barrier(
; CHECK: call void @__choir_racy_load
define i32 @read_after_a_barrier(ptr %from, i64 %x) {
  %row = alloca [17 x i32]
  call void @__choir_racy_load(ptr %row, ptr %from, i64 68, i64 4)
  call void @__choir_op_barrier()
  %here = getelementptr i32, ptr %row, i64 %x
  %own = load i32, ptr %here
  ret i32 %own
}

declare void @__choir_racy_load(ptr, ptr, i64, i64)
declare void @__choir_op_barrier()
