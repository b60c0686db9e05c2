; RUN: warps checked
; CHECK: store i32 3,
; CHECK: %came = call i32 @__choir_cpu_warp_sync(i32 -1)
; CHECK: call void @__choir_check_met(ptr %scratch, i32 %{{.*}}, i32 %{{.*}}, i64 4294967295,
; CHECK: call void @__choir_check_passed(ptr %scratch, i32 %{{.*}}, i32 4, i64 1)
declare void @__choir_mark_stop(i32, i64, i32)
declare void @__choir_mark_passed(i32, i64)
declare i32 @__choir_cpu_warp_sync(i32)
define void @kernel(ptr %scratch) {
  call void @__choir_mark_stop(i32 3, i64 1, i32 0)
  %came = call i32 @__choir_cpu_warp_sync(i32 -1)
  call void @__choir_mark_passed(i32 4, i64 1)
  ret void
}
