; TARGETS: SM70 AMD
; RUN: shared_alignments

@tile = internal addrspace(3) global [64 x <4 x i32>] undef, align 16

; CHECK-LABEL: @low_bits(
; CHECK: [[OWN:%.*]] = addrspacecast ptr %at to ptr addrspace(3)
; CHECK-NEXT: [[BITS:%.*]] = ptrtoint ptr addrspace(3) [[OWN]] to i64
; CHECK-NEXT: %low = and i64 [[BITS]], 15
; CHECK-NEXT: %high = and i64 %bits, -16
define i64 @low_bits(i64 %index) {
  %at = getelementptr <4 x i32>, ptr addrspacecast (ptr addrspace(3) @tile to ptr), i64 %index
  %bits = ptrtoint ptr %at to i64
  %low = and i64 %bits, 15
  %high = and i64 %bits, -16
  %both = xor i64 %low, %high
  ret i64 %both
}

; CHECK-LABEL: @elsewhere(
; CHECK-NOT: addrspacecast
; CHECK: ret
define i64 @elsewhere(ptr %at) {
  %bits = ptrtoint ptr %at to i64
  %low = and i64 %bits, 15
  ret i64 %low
}
