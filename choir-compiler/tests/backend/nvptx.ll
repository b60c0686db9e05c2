; TARGETS: SM70
; RUN: nvptx.drop_spins

; CHECK-LABEL: @spins(
; CHECK-NEXT: ret void
define void @spins() {
  call void @__choir_op_spin()
  ret void
}
declare void @__choir_op_spin()

; -----
; RUN: nvptx.add_kernels params=slice,scatter,number,struct block=128 min_blocks=2

; A `Scatter` is never `noalias`. With no output, the fast entry is for the same grids.
; CHECK-LABEL: define ptx_kernel void @kernel(
; CHECK-SAME: ptr addrspace(1) noalias noundef nonnull readonly align 4 %0, i64 noundef range(i64 0, 281474976710656) %1,
; CHECK-SAME: ptr addrspace(1) noundef nonnull align 4 %2,
; CHECK-SAME: i32 %4, ptr noalias readonly byval([24 x i8]) align 4 %5, ptr addrspace(1) align 64 %6)
; CHECK: call void @__choir_body(
; CHECK: define ptx_kernel void @kernel_fast(
; CHECK: "nvvm.minctasm"="2" "nvvm.reqntid"="128,1,1"
define void @__choir_body(ptr %arguments, i32 %partition, i64 %chunk) {
  ret void
}

; -----
; RUN: nvptx.add_kernels params=out

; The fast entry gives each thread 16 bytes, and has a path for the blocks whose chunks are all whole.
; CHECK-LABEL: define ptx_kernel void @kernel(ptr addrspace(1) noalias noundef nonnull align 4 %0,
; CHECK: call void @__choir_body(ptr %{{.*}}, i32 {{[0-9]}}, i64 1)
; CHECK-LABEL: define ptx_kernel void @kernel_fast(ptr addrspace(1) noalias noundef nonnull align 16 %0,
; CHECK: icmp ule i64
; CHECK-COUNT-2: call void @__choir_body(ptr %{{.*}}, i32 {{[0-9]}}, i64 4)
; CHECK: "nvvm.reqntid"="256,1,1"
define void @__choir_body(ptr %arguments, i32 %partition, i64 %chunk) {
  ret void
}

; -----
; RUN: nvptx.link_all_but_votes

; CHECK: version 84,
; CHECK-LABEL: define i32 @votes_later(
; CHECK: declare i32 @__choir_op_whole_warp()
; CHECK: define internal void @__choir_op_ptx_84__657869743b()
; CHECK-NEXT: asm sideeffect "exit;"
define i32 @votes_later() {
  call void @__choir_op_ptx_84__657869743b()
  %vote = call i32 @__choir_op_whole_warp()
  ret i32 %vote
}
declare void @__choir_op_ptx_84__657869743b()
declare i32 @__choir_op_whole_warp()

; -----
; RUN: nvptx.link_votes

; CHECK-LABEL: define i32 @votes(
; CHECK: define internal i32 @__choir_op_whole_warp()
; CHECK: @llvm.nvvm.
define i32 @votes() {
  %vote = call i32 @__choir_op_whole_warp()
  ret i32 %vote
}
declare i32 @__choir_op_whole_warp()
