; RUN: saturating_casts

; CHECK-LABEL: @to_byte(
; CHECK: fcmp ogt float %x, 0.0
; CHECK: fcmp olt float %{{.*}}, 2.55
; CHECK: fptosi float %{{.*}} to i32
; CHECK-NOT: call
; CHECK: ret i8
define i8 @to_byte(float %x) {
  %byte = call i8 @llvm.fptoui.sat(float %x)
  ret i8 %byte
}

; CHECK-LABEL: @to_word(
; CHECK: select i1 %{{.*}}, i32 2147483647,
; CHECK: fcmp ord float %x, %x
define i32 @to_word(float %x) {
  %word = call i32 @llvm.fptosi.sat(float %x)
  ret i32 %word
}
