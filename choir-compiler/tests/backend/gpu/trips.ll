; TARGETS: SM70
; RUN: trips

; The indices come first, and one branch leads to the loop if any is too large.
; CHECK-LABEL: @gathers(
; CHECK: br i1 %again, label %top, label %done, !llvm.loop
; CHECK: @llvm.usub.sat.i32(i32 %{{.*}}, i32 2)
; CHECK-COUNT-8: load i32
; CHECK-NOT: br
; CHECK-COUNT-8: icmp ult i32
; CHECK-NEXT: select
; CHECK-NEXT: br i1
define i32 @gathers(ptr %picks, ptr %x, i64 %len, i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %read]
  %sum = phi i32 [0, %entry], [%more, %read]
  %pick_at = getelementptr i32, ptr %picks, i64 %i
  %pick = load i32, ptr %pick_at
  %wide = zext i32 %pick to i64
  %index = add i64 %wide, 2
  %fits = icmp ult i64 %index, %len
  br i1 %fits, label %read, label %fail
read:
  %at = getelementptr i32, ptr %x, i64 %index
  %value = load i32, ptr %at
  %more = add i32 %sum, %value
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
fail:
  call void @__choir_record()
  ret i32 0
done:
  %total = phi i32 [%more, %read]
  ret i32 %total
}

declare void @__choir_record()

; -----
; RUN: trips

; CHECK-LABEL: @check_bounds_the_counter(
; CHECK-NEXT: entry:
; CHECK-NEXT: br label %top
define i32 @check_bounds_the_counter(ptr %picks, ptr %x, i64 %len, i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %read]
  %sum = phi i32 [0, %entry], [%more, %read]
  %pick_at = getelementptr i32, ptr %picks, i64 %i
  %pick = load i32, ptr %pick_at
  %wide = zext i32 %pick to i64
  %index = add i64 %wide, %i
  %fits = icmp ult i64 %index, %len
  br i1 %fits, label %read, label %fail
read:
  %at = getelementptr i32, ptr %x, i64 %index
  %value = load i32, ptr %at
  %more = add i32 %sum, %value
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
fail:
  call void @__choir_record()
  ret i32 0
done:
  %total = phi i32 [%more, %read]
  ret i32 %total
}

declare void @__choir_record()

; -----
; RUN: trips

; A store may change a later index, so each round keeps its check.
; CHECK-LABEL: @writes_its_indices(
; CHECK: done:
; CHECK-COUNT-4: br i1 %{{.*}}, label %{{.*}}, label %fail
define i32 @writes_its_indices(ptr %picks, ptr %x, i64 %len, i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %read]
  %sum = phi i32 [0, %entry], [%more, %read]
  %pick_at = getelementptr i32, ptr %picks, i64 %i
  %pick = load i32, ptr %pick_at
  %wide = zext i32 %pick to i64
  %index = add i64 %wide, 0
  %fits = icmp ult i64 %index, %len
  br i1 %fits, label %read, label %fail
read:
  %at = getelementptr i32, ptr %x, i64 %index
  %value = load i32, ptr %at
  %more = add i32 %sum, %value
  store i32 %sum, ptr %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
fail:
  call void @__choir_record()
  ret i32 0
done:
  %total = phi i32 [%more, %read]
  ret i32 %total
}

declare void @__choir_record()

; -----
; RUN: trips

; CHECK-LABEL: @strided(
; CHECK: done:
; CHECK: [[FIRST:%.*]] = phi ptr
; CHECK: [[SECOND:%.*]] = getelementptr i32, ptr [[FIRST]]
; CHECK: store i32 0, ptr [[FIRST]]
; CHECK: store i32 0, ptr [[SECOND]]
define void @strided(ptr %x, i32 %stride, i32 %count) {
entry:
  br label %top
top:
  %i = phi i32 [0, %entry], [%next, %top]
  %index = mul nsw i32 %i, %stride
  %wide = sext i32 %index to i64
  %at = getelementptr i32, ptr %x, i64 %wide
  store i32 0, ptr %at
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %count
  br i1 %again, label %top, label %done
done:
  ret void
}

; -----
; RUN: trips.spare

; CHECK-LABEL: @spared(
; CHECK: !{!"llvm.loop.unroll.disable"}
define void @spared(i1 %again) {
entry:
  br label %top
top:
  br i1 %again, label %top, label %done
done:
  ret void
}

; -----
; RUN: trips.reserve

; CHECK-LABEL: @reserved(
; CHECK: !{!"llvm.loop.unroll.disable"}
; CHECK: !{!"choir.trips", i32 5}
define i32 @reserved(ptr %picks, ptr %x, i64 %len, i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %read]
  %sum = phi i32 [0, %entry], [%more, %read]
  %pick_at = getelementptr i32, ptr %picks, i64 %i
  %pick = load i32, ptr %pick_at
  %wide = zext i32 %pick to i64
  %index = add i64 %wide, 0
  %fits = icmp ult i64 %index, %len
  br i1 %fits, label %read, label %fail
read:
  %at = getelementptr i32, ptr %x, i64 %index
  %value = load i32, ptr %at
  %more = add i32 %sum, %value
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done, !llvm.loop !0
fail:
  call void @__choir_record()
  ret i32 0
done:
  %total = phi i32 [%more, %read]
  ret i32 %total
}

declare void @__choir_record()

!0 = distinct !{!0, !{!"llvm.loop.unroll.count", i32 5}}

; -----
; RUN: trips.release

; CHECK-LABEL: @released(
; CHECK: !{!"llvm.loop.unroll.count", i32 3}
define void @released(i1 %again) {
entry:
  br label %top
top:
  br i1 %again, label %top, label %done, !llvm.loop !0
done:
  ret void
}

!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}, !{!"choir.trips", i32 3}}
