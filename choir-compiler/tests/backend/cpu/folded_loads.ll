; RUN: folded_loads

; CHECK-LABEL: @broadcast(
; CHECK-NOT: freeze
; CHECK: ret
define <8 x float> @broadcast(ptr %from, <8 x float> %b, <8 x float> %sum) {
  %bits = load i32, ptr %from
  %frozen = freeze i32 %bits
  %a = bitcast i32 %frozen to float
  %first = insertelement <8 x float> poison, float %a, i64 0
  %all = shufflevector <8 x float> %first, <8 x float> poison, <8 x i32> zeroinitializer
  %new = call <8 x float> @llvm.fma(<8 x float> %all, <8 x float> %b, <8 x float> %sum)
  ret <8 x float> %new
}

; CHECK-LABEL: @compared(
; CHECK: freeze
define float @compared(ptr %from) {
  %value = load float, ptr %from
  %frozen = freeze float %value
  %is_small = fcmp olt float %frozen, 1.0
  %twice = fadd float %frozen, %frozen
  %result = select i1 %is_small, float %twice, float 0.0
  ret float %result
}

; CHECK-LABEL: @as_index(
; CHECK: freeze
define <4 x float> @as_index(ptr %from, <4 x float> %values) {
  %index = load i32, ptr %from
  %frozen = freeze i32 %index
  %changed = insertelement <4 x float> %values, float 0.0, i32 %frozen
  %twice = fadd <4 x float> %changed, %changed
  ret <4 x float> %twice
}
