; RUN: plain_counters

; CHECK-LABEL: @counts(
; CHECK: latch:
; CHECK-NEXT: add i64 %i, 1
define void @counts(i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %latch]
  %is_first = icmp eq i64 %i, 0
  br i1 %is_first, label %latch, label %later
later:
  %sum = add i64 %i, 1
  br label %latch
latch:
  %next = phi i64 [1, %top], [%sum, %later]
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
done:
  ret void
}

; CHECK-LABEL: @leaps_at_first(
; CHECK: latch:
; CHECK-NEXT: phi i64 [ 2, %top ]
define void @leaps_at_first(i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %latch]
  %is_first = icmp eq i64 %i, 0
  br i1 %is_first, label %latch, label %later
later:
  %sum = add i64 %i, 1
  br label %latch
latch:
  %next = phi i64 [2, %top], [%sum, %later]
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
done:
  ret void
}
