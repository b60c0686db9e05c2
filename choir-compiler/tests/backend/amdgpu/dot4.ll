; TARGETS: GFX9 GFX11
; RUN: dot4

; CHECK-LABEL: @unsigned(
; GFX9: @llvm.amdgcn.udot4(i32 %{{[0-9]+}}, i32 %{{[0-9]+}}, i32 0, i1 false)
; GFX11: @llvm.amdgcn.sudot4(i1 false, i32 %{{[0-9]+}}, i1 false, i32 %{{[0-9]+}}, i32 0, i1 false)
define i32 @unsigned(i32 %a, i32 %b) {
  %a_bytes = bitcast i32 %a to <4 x i8>
  %b_bytes = bitcast i32 %b to <4 x i8>
  %left = zext <4 x i8> %a_bytes to <4 x i32>
  %right = zext <4 x i8> %b_bytes to <4 x i32>
  %products = mul <4 x i32> %left, %right
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %products)
  ret i32 %sum
}

; CHECK-LABEL: @mixed(
; GFX9: xor i32 %{{[0-9]+}}, -2139062144
; GFX9-COUNT-2: @llvm.amdgcn.sdot4(
; GFX9-NEXT: sub i32
; GFX11: @llvm.amdgcn.sudot4(i1 true, i32 %{{[0-9]+}}, i1 false, i32 %{{[0-9]+}}, i32 0, i1 false)
define i32 @mixed(i32 %a, i32 %b) {
  %a_bytes = bitcast i32 %a to <4 x i8>
  %b_bytes = bitcast i32 %b to <4 x i8>
  %left = sext <4 x i8> %a_bytes to <4 x i32>
  %right = zext <4 x i8> %b_bytes to <4 x i32>
  %products = mul <4 x i32> %left, %right
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %products)
  ret i32 %sum
}
