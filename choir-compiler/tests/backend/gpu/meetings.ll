; TARGETS: SM90A GFX11
; RUN: meetings cooperative block=64

; Every way out tells the other blocks.
; CHECK-LABEL: @in_grid(
; CHECK: call void @__choir_block_start({{.*}}@choir_block_state
; CHECK: br i1 %leaves, label %leave, label %meet
; CHECK: leave:
; CHECK-NEXT: br label %[[END:[0-9]+]]
; CHECK: [[PASSED:%[0-9]+]] = call i32 @__choir_grid_passed(
; CHECK-NEXT: call void @__choir_op_barrier()
; CHECK: call void @__choir_grid_meet({{.*}}, ptr %word, i32 {{.*}}, i32 [[PASSED]])
; CHECK-NEXT: call void @__choir_op_barrier()
; CHECK-NEXT: br label %[[END]]
; CHECK: {{^}}[[END]]:
; CHECK-NEXT: call void @__choir_grid_end({{.*}}, ptr %word)
define void @in_grid(i1 %leaves, ptr %word, i64 %len, ptr %fault) {
  br i1 %leaves, label %leave, label %meet
leave:
  ret void
meet:
  call void @__choir_meet_grid()
  ret void
}

; CHECK-LABEL: @never_meets(
; CHECK-NEXT: ret void
define void @never_meets(ptr %word, i64 %len, ptr %fault) {
  ret void
}
declare void @__choir_meet_grid()

; -----
; RUN: meetings cluster=2 block=64 only=SM90A

; Nothing reaches this block's memory, so it may end when it likes.
; SM90A-LABEL: @in_cluster(
; SM90A-NOT: __choir_block_start
; SM90A: call void @__choir_cluster_arrive(ptr [[HAS_ARRIVED:%[0-9]+]])
; SM90A-NEXT: call void @__choir_cluster_wait(ptr [[HAS_ARRIVED]])
; SM90A-NEXT: ret void
define void @in_cluster() {
  call void @__choir_meet_arrive()
  call void @__choir_meet_wait()
  ret void
}
declare void @__choir_meet_arrive()
declare void @__choir_meet_wait()
