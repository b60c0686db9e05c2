; RUN: sites
; CHECK: site 1 {{.*}}: []
; CHECK: site 2 {{.*}}: [Finding, Text("an unchecked index
; CHECK-NOT: site 3
; CHECK: [[GO:%.*]] = call i1 @__choir_mark_access(i32 1,
; CHECK-NEXT: br i1 [[GO]]
; CHECK: store i32 0, ptr %y
; CHECK-NEXT: br i1 %fits
; CHECK: call void @__choir_panic(i32 2, i64 4, i64 %index, i64 0, i64 0)
declare i1 @__choir_mark_access(i32, ptr, i32, ptr, i64, i32, i64, i128)
declare void @__choir_mark_require(i32, i1, i64, i64, i64)
define void @kernel(ptr %y, i1 %fits, i64 %index) {
  call i1 @__choir_mark_access(i32 0, ptr null, i32 0, ptr %y, i64 4, i32 0, i64 4, i128 0)
  store i32 0, ptr %y
  call void @__choir_mark_require(i32 0, i1 %fits, i64 4, i64 %index, i64 0)
  call void @__choir_mark_require(i32 2, i1 true, i64 0, i64 0, i64 0)
  ret void
}
