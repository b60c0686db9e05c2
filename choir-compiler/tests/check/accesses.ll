; RUN: accesses.mark
; The table of arguments gets no mark, and a local array only a test of its index.
; CHECK-NOT: @__choir_mark
; CHECK: call i1 @__choir_mark_access(i32 0, {{.*}}, ptr %y, i64 4, i32 1073741827, i64 4, i128 0)
; CHECK-NEXT: %unused = load
; CHECK: call i1 @__choir_mark_access(i32 0, {{.*}}, ptr %y, i64 4, i32 268435456, i64 4, i128 7)
; CHECK-NEXT: store i32 7
; CHECK: call void @__choir_mark_require(i32 3,
; CHECK-NEXT: store i8 1
; A release of the block's scope is a fence, and then an atomic store.
; CHECK: call void @__choir_mark_event({{.*}}, i32 0, i64 2)
; CHECK: call i1 @__choir_mark_access({{.*}}, i32 536870919, i64 4, i128 1)
; CHECK-NEXT: store atomic
define void @kernel(ptr %arguments, i64 %index) {
  %local = alloca [4 x i8]
  %slots = load ptr, ptr %arguments
  %y = load ptr, ptr %slots
  %unused = load i32, ptr %y, align 4
  store i32 7, ptr %y, align 4
  %element = getelementptr i8, ptr %local, i64 %index
  store i8 1, ptr %element
  store atomic i32 1, ptr %y syncscope("singlethread") release, align 4
  ret void
}
; -----
; RUN: accesses.drop_private
; CHECK-LABEL: define void @choices
; CHECK-NOT: ptr %private, i64
; CHECK: ptr %either, i64
declare i1 @__choir_mark_access(i32, ptr, i32, ptr, i64, i32, i64, i128)
define void @choices(i1 %which, ptr %y) {
  %one = alloca i32
  %other = alloca i32
  %private = select i1 %which, ptr %one, ptr %other
  %either = select i1 %which, ptr %one, ptr %y
  call i1 @__choir_mark_access(i32 0, ptr null, i32 0, ptr %private, i64 4, i32 3, i64 4, i128 0)
  call i1 @__choir_mark_access(i32 0, ptr null, i32 0, ptr %either, i64 4, i32 3, i64 4, i128 0)
  ret void
}
