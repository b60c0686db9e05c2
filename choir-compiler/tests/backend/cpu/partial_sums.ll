; RUN: partial_sums

; CHECK-LABEL: @added_up(
; CHECK: exit:
; CHECK: insertelement <8 x float> poison, float %last, i32 0
; CHECK: insertelement <8 x float> %{{.*}}, float %t7, i32 7
; CHECK: [[ALL:%.*]] = call <8 x float> @llvm.arithmetic.fence
; CHECK: [[FIRST:%.*]] = extractelement <8 x float> [[ALL]], i32 0
; CHECK: %a = fadd float [[FIRST]],
define float @added_up(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %s0 = phi float [ 0.0, %entry ], [ %t0, %loop ]
  %s1 = phi float [ 0.0, %entry ], [ %t1, %loop ]
  %s2 = phi float [ 0.0, %entry ], [ %t2, %loop ]
  %s3 = phi float [ 0.0, %entry ], [ %t3, %loop ]
  %s4 = phi float [ 0.0, %entry ], [ %t4, %loop ]
  %s5 = phi float [ 0.0, %entry ], [ %t5, %loop ]
  %s6 = phi float [ 0.0, %entry ], [ %t6, %loop ]
  %s7 = phi float [ 0.0, %entry ], [ %t7, %loop ]
  %at = getelementptr float, ptr %p, i64 %i
  %x = load float, ptr %at
  %t0 = fadd float %s0, %x
  %t1 = fadd float %s1, %x
  %t2 = fadd float %s2, %x
  %t3 = fadd float %s3, %x
  %t4 = fadd float %s4, %x
  %t5 = fadd float %s5, %x
  %t6 = fadd float %s6, %x
  %t7 = fadd float %s7, %x
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  %last = phi float [ %t0, %loop ]
  %a = fadd float %last, %t4
  %b = fadd float %t1, %t5
  %c = fadd float %t2, %t6
  %d = fadd float %t3, %t7
  %e = fadd float %a, %c
  %f = fadd float %b, %d
  %total = fadd float %e, %f
  ret float %total
}

; Sums that stay apart are left to LLVM.
; CHECK-LABEL: @kept_apart(
; CHECK-NOT: fence
; CHECK: ret float
define float @kept_apart(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %s0 = phi float [ 0.0, %entry ], [ %t0, %loop ]
  %s1 = phi float [ 0.0, %entry ], [ %t1, %loop ]
  %s2 = phi float [ 0.0, %entry ], [ %t2, %loop ]
  %s3 = phi float [ 0.0, %entry ], [ %t3, %loop ]
  %s4 = phi float [ 0.0, %entry ], [ %t4, %loop ]
  %s5 = phi float [ 0.0, %entry ], [ %t5, %loop ]
  %s6 = phi float [ 0.0, %entry ], [ %t6, %loop ]
  %s7 = phi float [ 0.0, %entry ], [ %t7, %loop ]
  %at = getelementptr float, ptr %p, i64 %i
  %x = load float, ptr %at
  %t0 = fadd float %s0, %x
  %t1 = fadd float %s1, %x
  %t2 = fadd float %s2, %x
  %t3 = fadd float %s3, %x
  %t4 = fadd float %s4, %x
  %t5 = fadd float %s5, %x
  %t6 = fadd float %s6, %x
  %t7 = fadd float %s7, %x
  %next = add i64 %i, 1
  %done = icmp eq i64 %next, %n
  br i1 %done, label %exit, label %loop
exit:
  store volatile float %t2, ptr %p
  store volatile float %t3, ptr %p
  store volatile float %t4, ptr %p
  store volatile float %t5, ptr %p
  store volatile float %t6, ptr %p
  store volatile float %t7, ptr %p
  %two = fadd float %t0, %t1
  ret float %two
}
