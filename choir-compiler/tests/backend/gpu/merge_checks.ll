; TARGETS: SM70
; RUN: merge_checks

; CHECK-LABEL: @neighbouring_elements(
; CHECK-COUNT-2: icmp ult
; CHECK-NEXT: [[WIDE:%[0-9]+]] = zext i32 %j
; CHECK-NEXT: [[FIRST:%.*]] = mul i64 [[WIDE]], 3
; CHECK-NEXT: [[LAST:%.*]] = add i64 [[FIRST]], 2
; CHECK-NEXT: [[FITS:%.*]] = icmp ult i64 [[LAST]], %len
; CHECK-NEXT: br i1 [[FITS]], label %both, label %entry
; CHECK: entry:
; CHECK-NEXT: br i1 %{{.*}}, label %second, label %fail
; CHECK: second:
; CHECK-NEXT: br label %also_fail
define void @neighbouring_elements(i32 %j, i64 %len) {
entry:
  %wide = zext i32 %j to i64
  %index = mul i64 %wide, 3
  %fits = icmp ult i64 %index, %len
  br i1 %fits, label %second, label %fail
second:
  %last = add i64 %index, 2
  %also_fits = icmp ult i64 %last, %len
  br i1 %also_fits, label %both, label %also_fail
both:
  ret void
fail:
  call void @__choir_record(i64 %index)
  ret void
also_fail:
  call void @__choir_record(i64 %last)
  ret void
}

declare void @__choir_record(i64)

; -----
; RUN: merge_checks

; CHECK-LABEL: @sum_may_wrap(
; CHECK: icmp ult i32 %j, %len
; CHECK: [[LAST:%.*]] = add i32 %j, 2
; CHECK: icmp ult i32 %j, %len
; CHECK-NEXT: icmp ult i32 [[LAST]], %len
; CHECK: select i1
define void @sum_may_wrap(i32 %j, i32 %len) {
entry:
  %fits = icmp ult i32 %j, %len
  br i1 %fits, label %second, label %fail
second:
  %last = add i32 %j, 2
  %also_fits = icmp ult i32 %last, %len
  br i1 %also_fits, label %both, label %fail
both:
  ret void
fail:
  call void @__choir_record()
  ret void
}

declare void @__choir_record()
