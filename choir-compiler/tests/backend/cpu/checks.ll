; RUN: checks.before_unrolling

; CHECK-LABEL: @grows_much(
; CHECK: @__choir_settle
define void @grows_much(ptr %x, i64 %len) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %store]
  %fits = icmp ult i64 %i, %len
  br i1 %fits, label %store, label %fail
store:
  %at = getelementptr i8, ptr %x, i64 %i
  store i8 0, ptr %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 100
  br i1 %again, label %top, label %done, !llvm.loop !0
fail:
  call void @__choir_panic(i32 1, i64 0, i64 0, i64 0, i64 0)
  ret void
done:
  ret void
}

; CHECK-LABEL: @grows_little(
; CHECK-NOT: @__choir_settle
; CHECK: ret void
define void @grows_little(ptr %x, i64 %len) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %store]
  %fits = icmp ult i64 %i, %len
  br i1 %fits, label %store, label %fail
store:
  %at = getelementptr i8, ptr %x, i64 %i
  store i8 0, ptr %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 9
  br i1 %again, label %top, label %done, !llvm.loop !0
fail:
  call void @__choir_panic(i32 1, i64 0, i64 0, i64 0, i64 0)
  ret void
done:
  ret void
}

declare void @__choir_panic(i32, i64, i64, i64, i64)

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.full"}

; -----
; RUN: checks.hoist

; CHECK-LABEL: @is_hot(
; CHECK: @__choir_settle
define void @is_hot(ptr %x, i64 %len) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %store]
  %fits = icmp ult i64 %i, %len
  br i1 %fits, label %store, label %fail
store:
  %at = getelementptr i8, ptr %x, i64 %i
  store i8 0, ptr %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 100
  br i1 %again, label %top, label %done
fail:
  call void @__choir_panic(i32 1, i64 0, i64 0, i64 0, i64 0)
  ret void
done:
  ret void
}

; CHECK-LABEL: @is_a_fallback(
; CHECK-NOT: @__choir_settle
; CHECK: ret void
define void @is_a_fallback(ptr %x, i64 %len) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %store]
  %fits = icmp ult i64 %i, %len
  br i1 %fits, label %store, label %fail
store:
  %at = getelementptr i8, ptr %x, i64 %i
  store i8 0, ptr %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 100
  br i1 %again, label %top, label %done, !llvm.loop !0
fail:
  call void @__choir_panic(i32 1, i64 0, i64 0, i64 0, i64 0)
  ret void
done:
  ret void
}

declare void @__choir_panic(i32, i64, i64, i64, i64)

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.disable_nonforced"}
