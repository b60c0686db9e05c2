; RUN: unroll

; CHECK-LABEL: @indexes_a_local(
; CHECK: br i1 %again, label %top, label %done, !llvm.loop [[LOCAL:![0-9]+]]
define void @indexes_a_local() {
entry:
  %array = alloca [8 x i32]
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %top]
  %at = getelementptr i32, ptr %array, i64 %i
  store i32 0, ptr %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 8
  br i1 %again, label %top, label %done
done:
  ret void
}

; CHECK-LABEL: @indexes_a_buffer(
; CHECK: br i1 %again, label %top, label %done{{$}}
define void @indexes_a_buffer(ptr %buffer) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %top]
  %at = getelementptr i32, ptr %buffer, i64 %i
  store i32 0, ptr %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 8
  br i1 %again, label %top, label %done
done:
  ret void
}

; CHECK-LABEL: @asks(
; CHECK-NOT: @__choir_unroll
; CHECK: br i1 %again, label %top, label %done, !llvm.loop [[ASKS:![0-9]+]]
define void @asks() {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %top]
  call void @__choir_unroll()
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 8
  br i1 %again, label %top, label %done
done:
  ret void
}

; CHECK-LABEL: @asks_too_much(
; CHECK: br i1 %again, label %top, label %done, !llvm.loop [[TOO_MUCH:![0-9]+]]
define void @asks_too_much() {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %top]
  call void @__choir_unroll()
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 1000000
  br i1 %again, label %top, label %done
done:
  ret void
}

declare void @__choir_unroll()

; CHECK: [[LOCAL]] = distinct !{[[LOCAL]], [[FULL:![0-9]+]]}
; CHECK: [[FULL]] = !{!"llvm.loop.unroll.full"}
; CHECK: [[ASKS]] = distinct !{[[ASKS]], [[FULL]]}
; CHECK: [[TOO_MUCH]] = distinct !{[[TOO_MUCH]]}

; -----
; RUN: unroll.by

; CHECK-LABEL: @asks_by_four(
; CHECK-NOT: call
; CHECK: label %done, !llvm.loop
; CHECK: !{!"llvm.loop.unroll.count", i32 4}
define void @asks_by_four(i1 %again) {
entry:
  br label %top
top:
  call void @__choir_unroll_by(i64 4)
  br i1 %again, label %top, label %done
done:
  ret void
}

declare void @__choir_unroll_by(i64)
