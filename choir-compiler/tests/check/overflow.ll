; RUN: overflow.wrap
; CHECK-LABEL: define i32 @sum
; CHECK: br i1 false, label %overflows
; CHECK: br i1 true, label %shifts
; CHECK: br i1 %is_zero
declare void @_ZN4core9panicking11panic_const24panic_const_add_overflow17h0000000000000000E(ptr)
declare void @_ZN4core9panicking11panic_const24panic_const_shl_overflow17h0000000000000000E(ptr)
declare void @_ZN4core9panicking11panic_const24panic_const_div_overflow17h0000000000000000E(ptr)
define i32 @sum(i1 %carries, i1 %fits, i1 %is_zero) {
  br i1 %carries, label %overflows, label %adds
adds:
  br i1 %fits, label %shifts, label %too_far
shifts:
  br i1 %is_zero, label %refuses, label %divides
divides:
  ret i32 0
overflows:
  call void @_ZN4core9panicking11panic_const24panic_const_add_overflow17h0000000000000000E(ptr null)
  unreachable
too_far:
  call void @_ZN4core9panicking11panic_const24panic_const_shl_overflow17h0000000000000000E(ptr null)
  unreachable
refuses:
  call void @_ZN4core9panicking11panic_const24panic_const_div_overflow17h0000000000000000E(ptr null)
  unreachable
}
; -----
; RUN: overflow.wrap_ours
; CHECK-LABEL: define void @users
; CHECK: br i1 %carries
; CHECK-LABEL: define void @_ZN8choir_rt
; CHECK: br i1 false
declare void @_ZN4core9panicking11panic_const24panic_const_add_overflow17h0000000000000000E(ptr)
define void @users(i1 %carries) {
  br i1 %carries, label %overflows, label %adds
adds:
  ret void
overflows:
  call void @_ZN4core9panicking11panic_const24panic_const_add_overflow17h0000000000000000E(ptr null)
  unreachable
}
define void @_ZN8choir_rt4next17h0000000000000000E(i1 %carries) {
  br i1 %carries, label %overflows, label %adds
adds:
  ret void
overflows:
  call void @_ZN4core9panicking11panic_const24panic_const_add_overflow17h0000000000000000E(ptr null)
  unreachable
}
