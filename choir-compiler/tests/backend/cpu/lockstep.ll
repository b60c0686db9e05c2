; RUN: lockstep block=64

; Each thread goes round as often as it needs, and the group until its last lane has left.
; CHECK-LABEL: @halves_until_small(
; CHECK: fmul <16 x float>
; CHECK: fcmp ogt <16 x float>
; CHECK: store <16 x float>
define void @halves_until_small(ptr %data) {
entry:
  br label %threads
threads:
  %thread = phi i32 [0, %entry], [%next, %latch]
  %index = zext i32 %thread to i64
  %start = uitofp i32 %thread to float
  br label %own
own:
  %x = phi float [%start, %threads], [%half, %own]
  %half = fmul float %x, 0.5
  %is_large = fcmp ogt float %half, 1.0
  br i1 %is_large, label %own, label %latch
latch:
  %result = phi float [%half, %own]
  %at = getelementptr float, ptr %data, i64 %index
  store float %result, ptr %at
  %next = add i32 %thread, 1
  %again = icmp ult i32 %next, 64
  br i1 %again, label %threads, label %done, !llvm.loop !0
done:
  ret void
}

; CHECK-LABEL: @compares_and_swaps(
; CHECK-NOT: x float>
; CHECK: ret void
define void @compares_and_swaps(ptr %count) {
entry:
  br label %threads
threads:
  %thread = phi i32 [0, %entry], [%next, %latch]
  %start = uitofp i32 %thread to float
  br label %own
own:
  %x = phi float [%start, %threads], [%half, %own]
  %old = cmpxchg ptr %count, i32 0, i32 1 monotonic monotonic
  %half = fmul float %x, 0.5
  %is_large = fcmp ogt float %half, 1.0
  br i1 %is_large, label %own, label %latch
latch:
  %next = add i32 %thread, 1
  %again = icmp ult i32 %next, 64
  br i1 %again, label %threads, label %done, !llvm.loop !2
done:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.parallel_accesses"}
!2 = distinct !{!2, !1}
