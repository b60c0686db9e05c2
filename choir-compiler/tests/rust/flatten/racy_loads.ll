; RUN: racy_loads

; CHECK-LABEL: @two_words(
; CHECK: [[FIRST:%.*]] = load i32, {{.*}} align 4
; CHECK-NEXT: freeze i32 [[FIRST]]
; CHECK: getelementptr {{.*}}i32, ptr %from, i64 1
; CHECK-NEXT: load i32
; CHECK-NOT: load
; CHECK: ret void
define void @two_words(ptr %to, ptr %from) {
  call void @__choir_racy_load(ptr %to, ptr %from, i64 8, i64 4)
  ret void
}

; CHECK-LABEL: @large(
; CHECK: phi i64
; CHECK: load <4 x i32>, {{.*}} align 16
; CHECK: icmp ult i64 %{{.*}}, 256
define void @large(ptr %to, ptr %from) {
  call void @__choir_racy_load(ptr %to, ptr %from, i64 4096, i64 64)
  ret void
}

; CHECK-LABEL: @not_yet_inlined(
; CHECK-NEXT: call void @__choir_racy_load(
define void @not_yet_inlined(ptr %to, ptr %from, i64 %size) {
  call void @__choir_racy_load(ptr %to, ptr %from, i64 %size, i64 4)
  ret void
}

declare void @__choir_racy_load(ptr, ptr, i64, i64)
; -----
; RUN: racy_loads.lower_aggregates
; CHECK-LABEL: define void @only_aggregates
; CHECK-NEXT: call void @__choir_racy_load(ptr %to, ptr %from, i64 4, i64 4)
; CHECK-COUNT-2: freeze
; CHECK-NOT: call void
declare void @__choir_racy_load(ptr, ptr, i64, i64)
define void @only_aggregates(ptr %to, ptr %from) {
  call void @__choir_racy_load(ptr %to, ptr %from, i64 4, i64 4)
  call void @__choir_racy_load(ptr %to, ptr %from, i64 8, i64 4)
  ret void
}
