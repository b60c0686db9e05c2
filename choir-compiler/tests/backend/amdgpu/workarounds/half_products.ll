; TARGETS: AMD
; RUN: half_products assembly

; CHECK-LABEL: product:
; CHECK-NOT: v_fma_mix
; CHECK: v_cvt_f16_f32
define half @product(float %x, float %y) {
  %product = fmul float %x, %y
  %half = fptrunc float %product to half
  ret half %half
}

; CHECK-LABEL: negated_lane:
; CHECK-NOT: v_fma_mix
; CHECK: v_cvt_f16_f32
define half @negated_lane(<2 x float> %x, <2 x float> %y) {
  %products = fmul <2 x float> %x, %y
  %product = extractelement <2 x float> %products, i32 1
  %negated = fneg float %product
  %half = fptrunc float %negated to half
  ret half %half
}

; CHECK-LABEL: sum:
; CHECK-NOT: v_xor
; CHECK: s_setpc
define half @sum(float %x, float %y) {
  %sum = fadd float %x, %y
  %half = fptrunc float %sum to half
  ret half %half
}
