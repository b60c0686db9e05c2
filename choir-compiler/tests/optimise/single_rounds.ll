; RUN: single_rounds

; CHECK-LABEL: @over_an_option(
; CHECK: phi i1 [ %given, %entry ]{{$}}
; CHECK: store i32
; CHECK-NEXT: br label %[[LAST:[0-9]+]]
; CHECK: phi i32 [ %{{.*}}, %top ], [ %{{.*}}, %[[LAST]] ]
; CHECK: [[LAST]]:
; CHECK: br label %done
define i32 @over_an_option(ptr %out, i1 %given) {
entry:
  br label %top
top:
  %is_some = phi i1 [%given, %entry], [false, %body]
  %rounds = phi i32 [0, %entry], [1, %body]
  br i1 %is_some, label %body, label %done
body:
  store i32 1, ptr %out
  br label %top
done:
  %result = phi i32 [%rounds, %top]
  ret i32 %result
}

; CHECK-LABEL: @continues(
; CHECK: phi i1 [ %given, %entry ]{{$}}
define void @continues(ptr %out, i1 %given, i1 %skips) {
entry:
  br label %top
top:
  %is_some = phi i1 [%given, %entry], [%more, %latch]
  br i1 %is_some, label %body, label %done
body:
  br i1 %skips, label %latch, label %rest
rest:
  store i32 1, ptr %out
  br label %latch
latch:
  %more = phi i1 [false, %body], [false, %rest]
  br label %top
done:
  ret void
}

; CHECK-LABEL: @synchronises_in_its_header(
; CHECK: body:
; CHECK-NEXT: br label %top
define void @synchronises_in_its_header(i1 %given) {
entry:
  br label %top
top:
  %is_some = phi i1 [%given, %entry], [false, %body]
  call void @__choir_op_barrier()
  br i1 %is_some, label %body, label %done
body:
  br label %top
done:
  ret void
}

; CHECK-LABEL: @goes_round_again(
; CHECK: body:
; CHECK-NEXT: br label %top
define void @goes_round_again(i1 %given) {
entry:
  br label %top
top:
  %is_some = phi i1 [%given, %entry], [true, %body]
  br i1 %is_some, label %body, label %done
body:
  br label %top
done:
  ret void
}

declare void @__choir_op_barrier() convergent
