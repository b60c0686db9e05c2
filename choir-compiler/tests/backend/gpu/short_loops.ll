; TARGETS: SM70
; RUN: short_loops.irregular

; CHECK-LABEL: @halves(
; CHECK: br i1 %{{.*}}, label %by_shifts, label %by_ones, !llvm.loop
; CHECK: br i1 %{{.*}}, label %by_ones, label %done{{$}}
; CHECK: !"llvm.loop.unroll.full"
define void @halves() {
entry:
  br label %by_shifts
by_shifts:
  %stride = phi i64 [128, %entry], [%half, %by_shifts]
  call void @__choir_op_barrier()
  %half = lshr i64 %stride, 1
  %again = icmp ne i64 %half, 0
  br i1 %again, label %by_shifts, label %by_ones
by_ones:
  %i = phi i64 [0, %by_shifts], [%next, %by_ones]
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, 8
  br i1 %more, label %by_ones, label %done
done:
  ret void
}

declare void @__choir_op_barrier()

; -----
; RUN: short_loops.unchecked

; CHECK-LABEL: @short_and_long(
; CHECK: br i1 %{{.*}}, label %short, label %long, !llvm.loop
; CHECK: br i1 %{{.*}}, label %long, label %done{{$}}
define void @short_and_long() {
entry:
  br label %short
short:
  %i = phi i64 [0, %entry], [%next, %short]
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 100
  br i1 %again, label %short, label %long
long:
  %j = phi i64 [0, %short], [%later, %long]
  %later = add i64 %j, 1
  %more = icmp ult i64 %later, 200
  br i1 %more, label %long, label %done
done:
  ret void
}

; -----
; RUN: short_loops.tiny

; CHECK-LABEL: @inclusive_and_checked(
; CHECK: !{!"llvm.loop.unroll.count", i32 4}
define void @inclusive_and_checked(i32 %len) {
entry:
  br label %top
top:
  %i = phi i32 [1, %entry], [%next, %latch]
  %is_over = phi i1 [false, %entry], [%is_last, %latch]
  br i1 %is_over, label %done, label %check
check:
  %fits = icmp ult i32 %i, %len
  br i1 %fits, label %latch, label %fail
latch:
  %is_last = icmp eq i32 %i, 3
  %next = add i32 %i, 1
  br label %top
fail:
  call void @__choir_panic()
  ret void
done:
  ret void
}

declare void @__choir_panic()

; -----
; RUN: short_loops.unchecked

; CHECK-LABEL: @crowded(
; CHECK: label %done{{$}}
define void @crowded(ptr addrspace(1) %buffer) {
entry:
  br label %top
top:
  %sums = phi <64 x float> [zeroinitializer, %entry], [%sums, %top]
  %i = phi i64 [0, %entry], [%next, %top]
  %at = getelementptr i32, ptr addrspace(1) %buffer, i64 %i
  store i32 0, ptr addrspace(1) %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 8
  br i1 %again, label %top, label %done
done:
  ret void
}
