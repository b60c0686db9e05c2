; TARGETS: NV AMD
; RUN: launch_proof params=slice,scatter block=256 fast

; An index that follows from the thread's place loses its check, and has 32 bits. One from memory keeps its check.
; CHECK-LABEL: define void @kernel_fast(
; CHECK: [[FIRST:%.*]] = shl nuw nsw i32 %block, 8
; CHECK: [[INDEX:%.*]] = add nuw nsw i32 [[FIRST]], %thread
; CHECK: [[WIDE:%.*]] = sext i32 [[INDEX]] to i64
; CHECK: br i1 true, label %load
; CHECK: getelementptr i32, ptr %x, i64 [[WIDE]]
; CHECK: [[LENGTH:%.*]] = trunc i64 %y_len to i32
; CHECK: [[FITS:%.*]] = icmp ult i32 %key, [[LENGTH]]
; CHECK: br i1 [[FITS]], label %store
define void @kernel_fast(ptr %x, i64 %x_len, ptr %y, i64 %y_len, ptr %fault) {
  %thread = call i32 @__choir_op_pure_thread_idx_x()
  %block = call i32 @__choir_op_pure_block_idx_x()
  %wide_thread = zext i32 %thread to i64
  %wide_block = zext i32 %block to i64
  %first = shl i64 %wide_block, 8
  %index = add i64 %first, %wide_thread
  %is_in_x = icmp ult i64 %index, %x_len
  br i1 %is_in_x, label %load, label %fail
load:
  %from = getelementptr i32, ptr %x, i64 %index
  %key = load i32, ptr %from
  %wide_key = zext i32 %key to i64
  %is_in_y = icmp ult i64 %wide_key, %y_len
  br i1 %is_in_y, label %store, label %fail
store:
  %to = getelementptr i32, ptr %y, i64 %wide_key
  store i32 1, ptr %to
  ret void
fail:
  call void @__choir_panic(i32 1, i64 0, i64 0, i64 0, i64 0)
  ret void
}

declare i32 @__choir_op_pure_thread_idx_x()
declare i32 @__choir_op_pure_block_idx_x()
declare void @__choir_panic(i32, i64, i64, i64, i64)

; -----
; RUN: launch_proof params=slice block=256 fast

; A row's start and a column are added in 32 bits.
; CHECK-LABEL: define float @rows_fast(
; CHECK: [[SUM:%.*]] = add nuw nsw i32 %block, %thread
; CHECK: [[WIDE:%.*]] = sext i32 [[SUM]] to i64
; CHECK: getelementptr inbounds float, ptr %x, i64 [[WIDE]]
define float @rows_fast(ptr %x, i64 %x_len, ptr %fault) {
  %thread = call i32 @__choir_op_pure_thread_idx_x()
  %block = call i32 @__choir_op_pure_block_idx_x()
  %column = zext i32 %thread to i64
  %start = zext i32 %block to i64
  %row = getelementptr inbounds float, ptr %x, i64 %start
  %element = getelementptr inbounds float, ptr %row, i64 %column
  %value = load float, ptr %element
  ret float %value
}

declare i32 @__choir_op_pure_thread_idx_x()
declare i32 @__choir_op_pure_block_idx_x()
