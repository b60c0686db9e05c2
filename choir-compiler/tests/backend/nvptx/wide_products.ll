; TARGETS: SM70
; RUN: wide_products assembly

; CHECK: {{mul|mad}}.wide.u32
define float @gathers(ptr addrspace(1) %picks, ptr addrspace(1) %x, i64 %len) {
  %pick = load i32, ptr addrspace(1) %picks
  %index = zext i32 %pick to i64
  %fits = icmp ult i64 %index, %len
  br i1 %fits, label %read, label %fail
read:
  %at = getelementptr float, ptr addrspace(1) %x, i64 %index
  %value = load float, ptr addrspace(1) %at
  ret float %value
fail:
  ret float 0.0
}
