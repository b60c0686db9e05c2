; RUN: stops
; A lane that skips the first goes on to the second. One that skips the second only finishes.
; CHECK: call void @__choir_mark_stop(i32 0, i64 1, i32 0)
; CHECK-NEXT: call i64 @__choir_op_ballot
; CHECK: joined:
; CHECK-NEXT: call void @__choir_mark_passed(i32 0, i64 1)
; CHECK: call void @__choir_mark_stop(i32 0, i64 0, i32 1)
; CHECK: done:
; CHECK-NEXT: ret void
declare i64 @__choir_op_ballot(i64, i32) convergent
declare void @__choir_op_sync_warp(i64) convergent
define void @kernel(i1 %votes, i1 %syncs) {
  br i1 %votes, label %vote, label %joined
vote:
  call i64 @__choir_op_ballot(i64 -1, i32 1)
  br label %joined
joined:
  br i1 %syncs, label %sync, label %done
sync:
  call void @__choir_op_sync_warp(i64 -1)
  br label %done
done:
  ret void
}
