; RUN: tables

; The four that pointers connect, then one for both copies of a `const`, and one for each of two equal statics.
; CHECK: symbol: "[[LINKED:choir_table_[0-9a-f]+]]", size: 20032, align: 8, pointers: 3
; CHECK-NEXT: symbol: "[[CONST:choir_table_[0-9a-f]+]]", size: 16384, align: 1, pointers: 0
; CHECK-NEXT: symbol: "[[LEFT:choir_table_[0-9a-f]+]]", size: 16384
; CHECK-NOT: [[LEFT]]
; CHECK-SAME: pointers: 0
; CHECK-NEXT: symbol: "[[RIGHT:choir_table_[0-9a-f]+]]", size: 16384
; CHECK-NOT: symbol:
@half = internal constant [10000 x i8] zeroinitializer
@other_half = internal constant [9999 x i8] zeroinitializer
@tiny = internal constant [1 x i8] c"x"
@halves = internal constant <{ ptr, ptr, ptr, ptr }>
  <{ ptr @half, ptr getelementptr (i8, ptr @other_half, i64 5), ptr @tiny, ptr inttoptr (i64 4 to ptr) }>, align 8
@copy = internal unnamed_addr constant [16384 x i8] zeroinitializer
@other_copy = internal unnamed_addr constant [16384 x i8] zeroinitializer
@left = internal constant [16384 x i8] zeroinitializer
@right = internal constant [16384 x i8] zeroinitializer

; CHECK: @small = internal constant
; CHECK: @tile = internal addrspace(3) global
; CHECK: @[[LINKED]] = external constant [20032 x i8], align 8
@small = internal constant [16383 x i8] zeroinitializer
@tile = internal addrspace(3) global [32768 x i8] undef

; CHECK: @read(ptr getelementptr (i8, ptr @[[LINKED]], i64 20000), ptr getelementptr (i8, ptr @[[LINKED]], i64 19999),
; CHECK-SAME: ptr @[[CONST]], ptr @[[CONST]], ptr @[[LEFT]], ptr @[[RIGHT]], ptr @small,
define void @kernel() {
  call void (...) @read(ptr @halves, ptr @tiny, ptr @copy, ptr @other_copy, ptr @left, ptr @right, ptr @small,
                        ptr addrspace(3) @tile)
  ret void
}

declare void @read(...)
