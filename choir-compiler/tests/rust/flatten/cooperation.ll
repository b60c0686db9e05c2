; RUN: cooperation params=scatter

; CHECK: Grid { meets_in_output_loop: false }, with 2 parameters
; CHECK: @kernel(
; CHECK-NEXT: call void @__choir_meet_grid()
define void @kernel() {
  call void @__choir_cooperative()
  call void @__choir_meet_grid()
  ret void
}
declare void @__choir_cooperative()
declare void @__choir_meet_grid()

; -----
; RUN: cooperation

; CHECK: Grid { meets_in_output_loop: true }
define void @kernel(i64 %len) {
entry:
  call void @__choir_cooperative()
  %first = call i64 @__choir_own_index(i32 0, i32 0)
  br label %round
round:
  %index = phi i64 [ %first, %entry ], [ %next, %round ]
  call void @__choir_meet_grid()
  %next = add i64 %index, 256
  %goes_on = icmp ult i64 %next, %len
  br i1 %goes_on, label %round, label %done
done:
  ret void
}
declare i64 @__choir_own_index(i32, i32)
declare void @__choir_cooperative()
declare void @__choir_meet_grid()

; -----
; RUN: cooperation

; CHECK: Cluster([2, 3, 1]), with 0 parameters
; CHECK: @kernel(
; CHECK-NEXT: ret i32 3
define i32 @kernel() {
  call void @__choir_cluster(i64 2, i64 3, i64 1)
  %size = call i32 @__choir_op_pure_target_cluster_dim(i32 1)
  ret i32 %size
}
declare void @__choir_cluster(i64, i64, i64)
declare i32 @__choir_op_pure_target_cluster_dim(i32)

; -----
; RUN: cooperation

; CHECK: error: {{.*}}a cluster has from 1 to 8 blocks, and this one is (3, 3, 1)
define void @kernel() {
  call void @__choir_cluster(i64 3, i64 3, i64 1)
  ret void
}
declare void @__choir_cluster(i64, i64, i64)
