; RUN: meetings

; CHECK-LABEL: @kernel(
; CHECK-NEXT: call void @__choir_cpu_meet()
; CHECK-NEXT: store i32 1
; CHECK-NEXT: call void @__choir_cpu_meet()
; CHECK-NEXT: ret void
define void @kernel(ptr %out) {
  call void @__choir_meet_grid()
  call void @__choir_meet_arrive()
  store i32 1, ptr %out
  call void @__choir_meet_wait()
  ret void
}
declare void @__choir_meet_grid()
declare void @__choir_meet_arrive()
declare void @__choir_meet_wait()
