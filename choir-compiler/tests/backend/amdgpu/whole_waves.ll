; TARGETS: GFX9
; RUN: whole_waves block=128

; CHECK-LABEL: @all_are_there(
; CHECK-NEXT: ret i64 -1
define i64 @all_are_there() {
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  ret i64 %lanes
}

; CHECK-LABEL: @another_vote(
; CHECK-NEXT: @llvm.amdgcn.ballot.i64(i1 %vote)
define i64 @another_vote(i1 %vote) {
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 %vote)
  ret i64 %lanes
}

; The wave is whole again past a vote that panics if it is not.
; CHECK-LABEL: @some_return(
; CHECK: %first = call i64 @llvm.amdgcn.ballot.i64
; CHECK: store i64 -1
define void @some_return(ptr %out, i32 %count) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %stays = icmp ult i32 %thread, %count
  br i1 %stays, label %onwards, label %leave
onwards:
  %first = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  %is_whole = icmp eq i64 %first, -1
  br i1 %is_whole, label %whole, label %short
whole:
  %second = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  store i64 %second, ptr %out
  ret void
short:
  call void @__choir_panic(i32 1, i64 0, i64 0, i64 0, i64 0)
  ret void
leave:
  ret void
}

; CHECK-LABEL: @in_one_arm(
; CHECK: store i64 %inside
; CHECK: store i64 -1
define void @in_one_arm(ptr %out) {
  %thread = call i32 @llvm.amdgcn.workitem.id.x()
  %is_low = icmp ult i32 %thread, 5
  br i1 %is_low, label %arm, label %join
arm:
  %inside = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  store i64 %inside, ptr %out
  br label %join
join:
  %after = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  store i64 %after, ptr %out
  ret void
}

declare void @__choir_panic(i32, i64, i64, i64, i64)

; -----
; RUN: whole_waves block=96

; CHECK-LABEL: @last_wave_is_short(
; CHECK-NEXT: @llvm.amdgcn.ballot.i64
define i64 @last_wave_is_short() {
  %lanes = call i64 @llvm.amdgcn.ballot.i64(i1 true)
  ret i64 %lanes
}
