; RUN: stretches

; The copy reads neighbouring elements with no division and no check. The original keeps both.
; CHECK-LABEL: @rotates(
; CHECK: urem i64 %shifted, %count
; CHECK: br i1 %fits, label %read, label %fail
; CHECK: [[ROUND:%[0-9]+]] = phi i64 [ 0, %{{.*}} ], [ %{{.*}}, %{{.*}} ]
; CHECK: [[MOVED:%[0-9]+]] = mul i64 [[ROUND]], 1
; CHECK-NEXT: [[FROM:%.*]] = add i64 %{{.*}}, [[MOVED]]
; CHECK: br i1 true
; CHECK: getelementptr float, ptr %input, i64 [[FROM]]
define void @rotates(ptr %input, i64 %length, ptr %output, i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %read]
  %shifted = add i64 %i, 5
  %from = urem i64 %shifted, %count
  %fits = icmp ult i64 %from, %length
  br i1 %fits, label %read, label %fail
read:
  %source = getelementptr float, ptr %input, i64 %from
  %value = load float, ptr %source
  %target = getelementptr float, ptr %output, i64 %i
  store float %value, ptr %target
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
fail:
  call void @__choir_panic(i32 1, i64 0, i64 0, i64 0, i64 0)
  ret void
done:
  ret void
}

; No stretch would fill a vector.
; CHECK-LABEL: @cycles_quickly(
; CHECK-NOT: freeze
; CHECK: ret void
define void @cycles_quickly(ptr %output, i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %top]
  %channel = urem i64 %i, 3
  %target = getelementptr i64, ptr %output, i64 %channel
  store i64 %i, ptr %target
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
done:
  ret void
}

declare void @__choir_panic(i32, i64, i64, i64, i64)
