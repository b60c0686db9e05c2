; RUN: wide_masks

; CHECK-LABEL: @halves(
; CHECK: [[WIDE:%.*]] = phi <8 x i32> [ splat (i32 -1), %entry ], [ [[NEXT:%.*]], %top ]
; CHECK: [[MASK:%.*]] = icmp slt <8 x i32> [[WIDE]], zeroinitializer
; CHECK-NEXT: %staying = and <8 x i1> [[MASK]], %is_large
; CHECK: [[NEXT]] = sext <8 x i1> %staying to <8 x i32>
define void @halves(<8 x float> %start) {
entry:
  br label %top
top:
  %mask = phi <8 x i1> [splat (i1 true), %entry], [%staying, %top]
  %x = phi <8 x float> [%start, %entry], [%half, %top]
  %half = fmul <8 x float> %x, splat (float 0.5)
  %is_large = fcmp ogt <8 x float> %half, splat (float 1.0)
  %staying = and <8 x i1> %mask, %is_large
  %bits = bitcast <8 x i1> %staying to i8
  %again = icmp ne i8 %bits, 0
  br i1 %again, label %top, label %done
done:
  ret void
}
