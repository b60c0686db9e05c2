; RUN: word_pairs

; CHECK-LABEL: @high_word(
; CHECK: [[BITS:%.*]] = bitcast double %sum to i64
; CHECK-NEXT: [[HIGH:%.*]] = lshr i64 [[BITS]], 32
; CHECK-NEXT: trunc i64 [[HIGH]] to i32
define i32 @high_word(double %sum) {
  %pair = bitcast double %sum to <2 x i32>
  %high = extractelement <2 x i32> %pair, i32 1
  ret i32 %high
}
