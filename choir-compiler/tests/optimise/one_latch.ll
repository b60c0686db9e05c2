; RUN: one_latch

; CHECK-LABEL: @skips_some(
; CHECK: phi i32 [ 0, %entry ], [ [[NEXT:%.*]], %[[LATCH:[0-9]+]] ]
; CHECK: [[LATCH]]:
; CHECK-NEXT: [[NEXT]] = phi i32 [ %next, %body ], [ %next, %add ]
; CHECK-NEXT: phi i32 [ %{{.*}}, %body ], [ %more, %add ]
define i32 @skips_some(i32 %count, i32 %skipped) {
entry:
  br label %top
top:
  %i = phi i32 [0, %entry], [%next, %body], [%next, %add]
  %sum = phi i32 [0, %entry], [%sum, %body], [%more, %add]
  %again = icmp ult i32 %i, %count
  br i1 %again, label %body, label %done
body:
  %next = add i32 %i, 1
  %skips = icmp eq i32 %i, %skipped
  br i1 %skips, label %top, label %add
add:
  %more = add i32 %sum, %i
  br label %top
done:
  ret i32 %sum
}

; CHECK-LABEL: @is_a_nest(
; CHECK: %row = phi i32 [ 0, %entry ], [ %row, %top ], [ %next_row, %outer ]
define void @is_a_nest(i32 %count) {
entry:
  br label %top
top:
  %row = phi i32 [0, %entry], [%row, %top], [%next_row, %outer]
  %column = phi i32 [0, %entry], [%next_column, %top], [0, %outer]
  %next_column = add i32 %column, 1
  %in_row = icmp ult i32 %next_column, %count
  br i1 %in_row, label %top, label %outer
outer:
  %next_row = add i32 %row, 1
  %again = icmp ult i32 %next_row, %count
  br i1 %again, label %top, label %done
done:
  ret void
}
