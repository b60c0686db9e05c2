; TARGETS: NV
; RUN: version_loops

; The original keeps its check, and the copy has none.
; CHECK-LABEL: @fill(
; CHECK: call i1 @__choir_settle(
; CHECK: [[PASS:%.*]] = call i1 @llvm.expect.i1(
; CHECK-NEXT: br i1 [[PASS]], label %[[COPY:[0-9]+]], label %top
; CHECK: br i1 %fits, label %store, label %fail
; CHECK: [[COPY]]:
; CHECK: br i1 true, label %{{[0-9]+}}, label %fail
define void @fill(ptr %x, i64 %length, i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %store]
  %fits = icmp ult i64 %i, %length
  br i1 %fits, label %store, label %fail
store:
  %at = getelementptr i8, ptr %x, i64 %i
  store i8 0, ptr %at
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
fail:
  call void @__choir_panic(i32 7, i64 0, i64 0, i64 0, i64 0)
  ret void
done:
  ret void
}

; CHECK-LABEL: @index_is_data(
; CHECK-NOT: __choir_settle
; CHECK: br label %top
define void @index_is_data(ptr %x, i64 %length, i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %onwards]
  %at = getelementptr i64, ptr %x, i64 %i
  %index = load i64, ptr %at
  %fits = icmp ult i64 %index, %length
  br i1 %fits, label %onwards, label %fail
onwards:
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
fail:
  call void @__choir_panic(i32 7, i64 0, i64 0, i64 0, i64 0)
  ret void
done:
  ret void
}

; Threads would take different copies of the barrier.
; CHECK-LABEL: @synchronises(
; CHECK-NOT: call i1 @__choir_settle
; CHECK: br label %top
define void @synchronises(i64 %count) {
entry:
  %thread = call i32 @__choir_op_pure_thread_idx_x()
  %length = zext i32 %thread to i64
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %onwards]
  %fits = icmp ult i64 %i, %length
  br i1 %fits, label %onwards, label %fail
onwards:
  call void @__choir_op_barrier()
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
fail:
  call void @__choir_panic(i32 7, i64 0, i64 0, i64 0, i64 0)
  ret void
done:
  ret void
}

declare void @__choir_panic(i32, i64, i64, i64, i64)
declare void @__choir_op_barrier() convergent
declare i32 @__choir_op_pure_thread_idx_x()

; -----
; RUN: version_loops traps

; The copy's check stays, and its site has the bit `Fault::WRONGLY_PROVED`.
; CHECK-LABEL: @trapped(
; CHECK: br i1 %fits, label %onwards, label %fail
; CHECK: @__choir_panic(i32 7,
; CHECK: [[FITS:%[0-9]+]] = icmp ult i64 %{{[0-9]+}}, %length
; CHECK-NEXT: br i1 [[FITS]], label %{{[0-9]+}}, label %[[TRAP:[0-9]+]]
; CHECK: {{^}}[[TRAP]]:
; CHECK-NEXT: @__choir_panic(i32 -2147483641, i64 %length, i64 0,
define void @trapped(i64 %length, i64 %count) {
entry:
  br label %top
top:
  %i = phi i64 [0, %entry], [%next, %onwards]
  %fits = icmp ult i64 %i, %length
  br i1 %fits, label %onwards, label %fail
onwards:
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %count
  br i1 %again, label %top, label %done
fail:
  %index = phi i64 [%i, %top]
  call void @__choir_panic(i32 7, i64 %length, i64 %index, i64 0, i64 0)
  ret void
done:
  ret void
}
declare void @__choir_panic(i32, i64, i64, i64, i64)

; -----
; RUN: version_loops.settle_constants

; CHECK-LABEL: @early(
; CHECK-NEXT: %open = call i1 @__choir_settle(i1 %test)
; CHECK-NEXT: and i1 true, %open
define i1 @early(i1 %test) {
  %known = call i1 @__choir_settle(i1 true)
  %open = call i1 @__choir_settle(i1 %test)
  %both = and i1 %known, %open
  ret i1 %both
}
declare i1 @__choir_settle(i1)

; -----
; RUN: version_loops.settle

; CHECK-LABEL: @late(
; CHECK-NEXT: freeze i1 %test
; CHECK-NEXT: ret i1
define i1 @late(i1 %test) {
  %open = call i1 @__choir_settle(i1 %test)
  ret i1 %open
}
declare i1 @__choir_settle(i1)

; -----
; RUN: version_loops

; CHECK-LABEL: @own_end(
; CHECK-NEXT: entry:
; CHECK-NEXT: [[END:%.*]] = zext i32 %end to i64
; CHECK-NEXT: icmp ule i64 [[END]], %len
define void @own_end(i32 %start, i32 %end, i64 %len) {
entry:
  br label %top
top:
  %i = phi i32 [%start, %entry], [%next, %latch]
  %more = icmp ult i32 %i, %end
  br i1 %more, label %check, label %done
check:
  %index = zext i32 %i to i64
  %fits = icmp ult i64 %index, %len
  br i1 %fits, label %latch, label %fail
latch:
  %next = add i32 %i, 1
  br label %top
fail:
  call void @__choir_panic(i32 1, i64 0, i64 0, i64 0, i64 0)
  ret void
done:
  ret void
}

declare void @__choir_panic(i32, i64, i64, i64, i64)
