; RUN: bisections

; The ends of a search are chosen by what lies between them. The count of small keys steers nothing.
; CHECK: %next_low = select {{.*}} !unpredictable
; CHECK: %next_high = select {{.*}} !unpredictable
; CHECK: %next_count = select
; CHECK-NOT: unpredictable
; CHECK: ret i64
define i64 @search(ptr %table, i64 %len, i32 %key) {
entry:
  br label %top
top:
  %low = phi i64 [0, %entry], [%next_low, %top]
  %high = phi i64 [%len, %entry], [%next_high, %top]
  %count = phi i64 [0, %entry], [%next_count, %top]
  %sum = add i64 %low, %high
  %middle = lshr i64 %sum, 1
  %at = getelementptr i32, ptr %table, i64 %middle
  %found = load i32, ptr %at
  %is_small = icmp ult i32 %found, %key
  %above = add i64 %middle, 1
  %more = add i64 %count, 1
  %next_low = select i1 %is_small, i64 %above, i64 %low
  %next_high = select i1 %is_small, i64 %high, i64 %middle
  %next_count = select i1 %is_small, i64 %more, i64 %count
  %goes_on = icmp ult i64 %next_low, %next_high
  br i1 %goes_on, label %top, label %done
done:
  ret i64 %next_count
}
