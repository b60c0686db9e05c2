; RUN: no_bounds_checks

; CHECK-LABEL: define void @kernel(
; CHECK: br i1 true, label %inside, label %outside
; CHECK: outside:
; CHECK-NEXT: unreachable
; CHECK: br i1 %wanted, label %done, label %assertion
; CHECK: assertion:
; CHECK-NEXT: call void @__choir_panic(i32 2,
define void @kernel(i64 %index, i64 %len, i1 %wanted) {
  %fits = icmp ult i64 %index, %len
  br i1 %fits, label %inside, label %outside
outside:
  call void @__choir_panic(i32 1, i64 %len, i64 %index, i64 0, i64 0) "choir-bounds"
  ret void
inside:
  br i1 %wanted, label %done, label %assertion
assertion:
  call void @__choir_panic(i32 2, i64 0, i64 0, i64 0, i64 0)
  ret void
done:
  ret void
}

; The call in `late` may panic first, so the way there stays.
; CHECK-LABEL: define internal i64 @kept(
; CHECK: br i1 false, label %outside, label %inside
; CHECK: br i1 %rare, label %late, label %done
; CHECK: call void @kernel(
; CHECK-NEXT: unreachable
define internal i64 @kept(i1 %beyond, i1 %rare) noinline {
  br i1 %beyond, label %outside, label %inside
outside:
  call void @__choir_fail(i32 3, i64 0, i64 0, i64 0, i64 0) "choir-bounds"
  unreachable
inside:
  br i1 %rare, label %late, label %done
late:
  call void @kernel(i64 0, i64 1, i1 false)
  call void @__choir_fail(i32 4, i64 0, i64 0, i64 0, i64 0) "choir-bounds"
  unreachable
done:
  ret i64 0
}

declare void @__choir_panic(i32, i64, i64, i64, i64)
declare void @__choir_fail(i32, i64, i64, i64, i64)
