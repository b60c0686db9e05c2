; TARGETS: AMD
; RUN: short_casts

; CHECK-LABEL: @to_short(
; CHECK: [[WHOLE:%.*]] = call i32 @llvm.fptosi.sat.i32.f32(float %x)
; CHECK: [[ABOVE:%.*]] = call i32 @llvm.smax.i32(i32 [[WHOLE]], i32 -32768)
; CHECK: [[WITHIN:%.*]] = call i32 @llvm.smin.i32(i32 [[ABOVE]], i32 32767)
; CHECK: trunc i32 [[WITHIN]] to i16
define i16 @to_short(float %x) {
  %short = call i16 @llvm.fptosi.sat.i16.f32(float %x)
  ret i16 %short
}

; CHECK-LABEL: @to_shorts(
; CHECK: @llvm.smax.v2i32({{.*}} splat (i32 -32768))
define <2 x i16> @to_shorts(<2 x float> %x) {
  %shorts = call <2 x i16> @llvm.fptosi.sat.v2i16.v2f32(<2 x float> %x)
  ret <2 x i16> %shorts
}
