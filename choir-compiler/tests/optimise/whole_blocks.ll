; TARGETS: CPU SM70 GFX9
; RUN: whole_blocks block=96

; CHECK-LABEL: @all_are_there(
; CPU-NEXT: (float %value, i32 3)
; NV-NEXT: (float %value, i32 3)
; GFX9-NEXT: (float %value, i32 0)
define float @all_are_there(float %value) {
  %sum = call float @__choir_op_block_reduce_add_f32(float %value, i32 0)
  ret float %sum
}

; CHECK-LABEL: @some_return(
; CHECK: (float %value, i32 0)
define float @some_return(float %value, i32 %count) {
  %thread = call i32 @__choir_op_pure_thread_idx_x()
  %stays = icmp ult i32 %thread, %count
  br i1 %stays, label %onwards, label %leave
onwards:
  %sum = call float @__choir_op_block_reduce_add_f32(float %value, i32 0)
  ret float %sum
leave:
  ret float 0.0
}

; On the CPU a panic ends the whole block.
; CHECK-LABEL: @some_panic(
; CPU: (float %value, i32 3)
; NV: (float %value, i32 0)
define void @some_panic(ptr %out, float %value, i32 %count) {
  %thread = call i32 @__choir_op_pure_thread_idx_x()
  %fits = icmp ult i32 %thread, %count
  br i1 %fits, label %onwards, label %fail
onwards:
  %sum = call float @__choir_op_block_reduce_add_f32(float %value, i32 0)
  store float %sum, ptr %out
  ret void
fail:
  call void @__choir_panic(i32 1, i64 0, i64 0, i64 0, i64 0)
  ret void
}

declare float @__choir_op_block_reduce_add_f32(float, i32) convergent
declare i32 @__choir_op_pure_thread_idx_x()
declare void @__choir_panic(i32, i64, i64, i64, i64)
