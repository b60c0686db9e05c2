; TARGETS: SM70
; RUN: fresh_places

; CHECK: [[BLOCK:%.*]] = call i32 asm sideeffect "mov.u32 $0, %ctaid.x;"
; CHECK-NEXT: [[THREAD:%.*]] = call i32 asm sideeffect "mov.u32 $0, %tid.y;"
; CHECK-NEXT: @__choir_record(ptr %fault, i32 1, i32 [[BLOCK]], i32 0, i32 0, i32 0, i32 [[THREAD]], i32 0)
define void @panics(ptr %fault, i32 %block, i32 %thread) {
  call void @__choir_record(ptr %fault, i32 1, i32 %block, i32 0, i32 0, i32 0, i32 %thread, i32 0)
  ret void
}

declare void @__choir_record(ptr, i32, i32, i32, i32, i32, i32, i32)
