; TARGETS: SM70
; RUN: saturating_casts assembly

; CHECK-LABEL: narrow(
; CHECK-NOT: setp
; CHECK: cvt.rzi.u32.f32
; CHECK-NOT: selp
; CHECK: ret;
define i32 @narrow(float %x) {
  %result = call i32 @llvm.fptoui.sat.i32.f32(float %x)
  ret i32 %result
}

; CHECK-LABEL: wide(
; CHECK-DAG: cvt.rzi.s64.f32
; CHECK-DAG: setp.nan.f32
; CHECK: selp.b64
define i64 @wide(float %x) {
  %result = call i64 @llvm.fptosi.sat.i64.f32(float %x)
  ret i64 %result
}
