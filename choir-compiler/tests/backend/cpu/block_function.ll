; RUN: block_function.add params=out,struct

; A loop over a plain output is vectorised as it is, so there is no fast entry.
; CHECK: define void @kernel_x86_64(ptr noalias noundef nonnull align 4 %0, i64 {{.*}} %1, ptr noalias readonly align 4 %2,
; CHECK-SAME: ptr align 64 %3, i32 %4, {{.*}} i32 %13, ptr %14)
; CHECK-NOT: _fast
define void @__choir_body(ptr %arguments, i32 %partition, i64 %chunk) {
  ret void
}

; -----
; RUN: block_function.read_values block=64

; CHECK-LABEL: @reads(
; CHECK-SAME: i32 noundef range(i32 64, 65) %width
; CHECK-NEXT: %thread = call range(i32 0, 64) i32 @__choir_cpu_thread_id(i32 0)
; CHECK-NEXT: call void @use(i32 %y, i32 64, i32 %layers, i32 %thread)
define void @reads(ptr %fault, i32 %x, i32 %y, i32 %z, i32 %width, i32 %height, i32 %depth,
                   i32 %columns, i32 %rows, i32 %layers, ptr %scratch) {
  %block = call i32 @__choir_cpu_block_id(i32 1)
  %size = call i32 @__choir_cpu_block_dim(i32 0)
  %grid = call i32 @__choir_cpu_grid_dim(i32 2)
  %thread = call i32 @__choir_cpu_thread_id(i32 0)
  call void @use(i32 %block, i32 %size, i32 %grid, i32 %thread)
  ret void
}

declare i32 @__choir_cpu_block_id(i32)
declare i32 @__choir_cpu_block_dim(i32)
declare i32 @__choir_cpu_grid_dim(i32)
declare i32 @__choir_cpu_thread_id(i32)
declare void @use(i32, i32, i32, i32)
