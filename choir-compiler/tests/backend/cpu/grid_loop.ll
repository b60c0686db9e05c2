; RUN: grid_loop params=number

; CHECK: define internal void @plain_block({{.*}} ptr noalias nonnull align 128 %scratch)
define void @plain(i32 %number, ptr %fault, i32 %x, i32 %y, i32 %z, i32 %width, i32 %height, i32 %depth,
                   i32 %columns, i32 %rows, i32 %layers, i32 %blocks, ptr %scratch) {
  ret void
}

define void @pauses(i32 %number, ptr %fault, i32 %x, i32 %y, i32 %z, i32 %width, i32 %height, i32 %depth,
                    i32 %columns, i32 %rows, i32 %layers, i32 %blocks, ptr %scratch) "choir-pauses" {
  ret void
}

define void @joins(i32 %number, ptr %fault, i32 %x, i32 %y, i32 %z, i32 %width, i32 %height, i32 %depth,
                   i32 %columns, i32 %rows, i32 %layers, i32 %blocks, ptr %scratch) "choir-joins" {
  ret void
}

; No block starts once one has panicked.
; CHECK-LABEL: define void @plain(ptr %0, ptr %1, i64 %2, i64 %3, ptr %4)
; CHECK: [[NUMBER:%.*]] = load i32, {{.*}} align 1
; CHECK: [[FAULT:%.*]] = load ptr, {{.*}} align 1
; CHECK: load volatile i32, ptr [[FAULT]]
; CHECK: icmp ult i64 %{{.*}}, %3
; CHECK-NOT: store volatile
; CHECK: call void @plain_block(i32 [[NUMBER]], ptr [[FAULT]], {{.*}}, i32 1, ptr %4)

; A block that can pause gets the runtime's turn, and the loop ends if it has paused.
; CHECK-LABEL: define void @pauses(
; CHECK: store volatile ptr %1, ptr %4
; CHECK-NEXT: call void @pauses_block(
; CHECK: load volatile i8

; Blocks are joined up to the end of their row, and of the worker's range.
; CHECK-LABEL: define void @joins(
; CHECK: udiv i32 65536,
; CHECK: call i32 @llvm.umin.i32(
; CHECK: [[LEAST:%.*]] = call i64 @llvm.umin.i64(
; CHECK: [[BLOCKS:%.*]] = trunc i64 [[LEAST]] to i32
; CHECK: call void @joins_block({{.*}}, i32 [[BLOCKS]], ptr %4)
