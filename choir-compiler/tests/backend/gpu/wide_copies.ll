; TARGETS: SM70 AMD
; RUN: wide_copies

; CHECK-LABEL: @fills_a_local(
; CHECK: alloca [132 x i8], align 16
; CHECK-COUNT-8: store <4 x i32> splat (i32 117901063), {{.*}} align 16
; CHECK: store i32 117901063
; CHECK-NEXT: ret void
define void @fills_a_local() {
  %local = alloca [132 x i8], align 4
  call void @llvm.memset.p0.i64(ptr align 4 %local, i8 7, i64 132, i1 false)
  ret void
}

; CHECK-LABEL: @run_time_length(
; AMD: @llvm.memcpy
; NV: load i32, {{.*}} align 4
; NV: load i8
define void @run_time_length(ptr %to, ptr %from, i64 %length) {
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 4 %from, i64 %length, i1 false)
  ret void
}

; CHECK-LABEL: @small(
; CHECK-NEXT: @llvm.memset
define void @small(ptr %to) {
  call void @llvm.memset.p0.i64(ptr align 4 %to, i8 0, i64 64, i1 false)
  ret void
}
