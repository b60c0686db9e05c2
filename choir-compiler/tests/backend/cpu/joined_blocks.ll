; RUN: joined_blocks block=16

; CHECK-LABEL: @knows_only_its_place_in_the_grid(
; CHECK-NEXT: %thread = call range(i32 0, 65536)
; CHECK-NEXT: [[START:%.*]] = shl i32 %x, 4
; CHECK-NEXT: add i32 [[START]], %thread
; CHECK: [[WIDE:%.*]] = call i32 @__choir_cpu_thread_id(i32 0)
; CHECK-NEXT: [[LATER:%.*]] = udiv i32 [[WIDE]], 16
; CHECK-NEXT: [[BLOCK:%.*]] = add i32 %x, [[LATER]]
; CHECK-NEXT: [[THREAD:%.*]] = urem i32 [[WIDE]], 16
; CHECK-NEXT: call void @__choir_record(i32 [[BLOCK]], i32 [[THREAD]])
define void @knows_only_its_place_in_the_grid(ptr %fault, i32 %x, i32 %y, i32 %z, i32 %width, i32 %height, i32 %depth,
    i32 %columns, i32 %rows, i32 %layers, i32 %blocks, ptr %scratch) {
  %thread = call range(i32 0, 16) i32 @__choir_cpu_thread_id(i32 0)
  %start = shl nuw i32 %x, 4
  %global = or disjoint i32 %start, %thread
  call void @use(i32 %global)
  call void @__choir_record(i32 %x, i32 %thread)
  ret void
}

; CHECK-LABEL: @knows_its_place_in_the_block(
; CHECK-NEXT: range(i32 0, 16)
define void @knows_its_place_in_the_block(ptr %fault, i32 %x, i32 %y, i32 %z, i32 %width, i32 %height, i32 %depth,
    i32 %columns, i32 %rows, i32 %layers, i32 %blocks, ptr %scratch) {
  %thread = call range(i32 0, 16) i32 @__choir_cpu_thread_id(i32 0)
  %start = shl nuw i32 %x, 4
  %global = or disjoint i32 %start, %thread
  call void @use(i32 %global)
  call void @use(i32 %thread)
  ret void
}

; CHECK-LABEL: @takes_another_width(
; CHECK-NEXT: range(i32 0, 16)
define void @takes_another_width(ptr %fault, i32 %x, i32 %y, i32 %z, i32 %width, i32 %height, i32 %depth,
    i32 %columns, i32 %rows, i32 %layers, i32 %blocks, ptr %scratch) {
  %thread = call range(i32 0, 16) i32 @__choir_cpu_thread_id(i32 0)
  %start = shl nuw i32 %x, 5
  %global = or disjoint i32 %start, %thread
  call void @use(i32 %global)
  ret void
}

; CHECK-LABEL: @waits(
; CHECK-NEXT: range(i32 0, 16)
define void @waits(ptr %fault, i32 %x, i32 %y, i32 %z, i32 %width, i32 %height, i32 %depth,
    i32 %columns, i32 %rows, i32 %layers, i32 %blocks, ptr %scratch) {
  %thread = call range(i32 0, 16) i32 @__choir_cpu_thread_id(i32 0)
  %start = shl nuw i32 %x, 4
  %global = or disjoint i32 %start, %thread
  call void @__choir_cpu_barrier()
  call void @use(i32 %global)
  ret void
}

declare i32 @__choir_cpu_thread_id(i32)
declare void @use(i32)
declare void @__choir_record(i32, i32)
declare void @__choir_cpu_barrier()

; -----
; RUN: joined_blocks.note_tiles

; CHECK: define void @transposes({{.*}}) [[TILED:#[0-9]+]]
; CHECK: [[TILED]] = { "choir-in-tiles" "choir-joins" }
define void @transposes(ptr %fault, i32 %x, i32 %y, i32 %z, i32 %width, i32 %height, i32 %depth,
    i32 %columns, i32 %rows, i32 %layers, i32 %blocks, ptr %scratch) "choir-joins" {
  %thread = call range(i32 0, 16) i32 @__choir_cpu_thread_id(i32 0)
  %at = mul i32 %thread, %rows
  call void @use(i32 %at)
  ret void
}

declare i32 @__choir_cpu_thread_id(i32)
declare void @use(i32)
