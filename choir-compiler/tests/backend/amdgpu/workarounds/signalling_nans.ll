; TARGETS: GFX9 GFX11
; RUN: signalling_nans assembly

; CHECK-LABEL: nested:
; CHECK-DAG: v0, v0, v0
; CHECK-DAG: v1, v1, v1
; CHECK-DAG: v2, v2, v2
; CHECK: v_max3_f32
define float @nested(float %a, float %b, float %c) {
  %inner = call float @llvm.maxnum.f32(float %a, float %b)
  %outer = call float @llvm.maxnum.f32(float %inner, float %c)
  ret float %outer
}

; CHECK-LABEL: halves:
; CHECK-COUNT-3: v_max_f16
; CHECK: v_min3_f16
define half @halves(half %a, half %b, half %c) {
  %inner = call half @llvm.minimumnum.f16(half %a, half %b)
  %outer = call half @llvm.minimumnum.f16(half %c, half %inner)
  ret half %outer
}

; CHECK-LABEL: lanes:
; CHECK-DAG: v2, v2, v2
; CHECK-DAG: v3, v3, v3
; CHECK: v_min3_f32
define float @lanes(<4 x float> %lanes) {
  %least = call float @llvm.vector.reduce.fmin.v4f32(<4 x float> %lanes)
  ret float %least
}

; CHECK-LABEL: computed:
; CHECK-NOT: max_f32
; CHECK: v_max3_f32
define float @computed(float %x, float %y) {
  %sum = fadd float %x, %y
  %product = fmul float %x, %y
  %inner = call float @llvm.maxnum.f32(float %sum, float %product)
  %outer = call float @llvm.maxnum.f32(float %inner, float 1.0)
  ret float %outer
}

; CHECK-LABEL: no_nans:
; CHECK-NOT: max_f32
; CHECK: v_max3_f32
define float @no_nans(float %a, float %b, float %c) {
  %inner = call nnan float @llvm.maxnum.f32(float %a, float %b)
  %outer = call nnan float @llvm.maxnum.f32(float %inner, float %c)
  ret float %outer
}
