; TARGETS: SM70
; RUN: dp4a

; CHECK-LABEL: @of_words(
; CHECK: [[SUM:%[0-9]+]] = call i32 @llvm.nvvm.idp4a.s.u({{.*}}, i32 0)
; CHECK: ret i32 [[SUM]]
define i32 @of_words(i32 %a, i32 %b) {
  %a_bytes = bitcast i32 %a to <4 x i8>
  %b_bytes = bitcast i32 %b to <4 x i8>
  %left = sext <4 x i8> %a_bytes to <4 x i32>
  %right = zext <4 x i8> %b_bytes to <4 x i32>
  %products = mul <4 x i32> %left, %right
  %sum = call i32 @llvm.vector.reduce.add.v4i32(<4 x i32> %products)
  ret i32 %sum
}

; CHECK-LABEL: @of_loads(
; CHECK: load i32, {{.*}} align 4
; CHECK: [[SUM:%[0-9]+]] = call i32 @llvm.nvvm.idp4a.s.s(i32 {{.*}}, i32 %start)
; CHECK: ret i32 [[SUM]]
define i32 @of_loads(ptr %a, i32 %start) {
  %byte0 = load i8, ptr %a, align 4
  %wide0 = sext i8 %byte0 to i32
  %square0 = mul i32 %wide0, %wide0
  %sum0 = add i32 %start, %square0
  %at1 = getelementptr inbounds i8, ptr %a, i64 1
  %byte1 = load i8, ptr %at1, align 1
  %wide1 = sext i8 %byte1 to i32
  %square1 = mul i32 %wide1, %wide1
  %sum1 = add i32 %sum0, %square1
  %at2 = getelementptr inbounds i8, ptr %a, i64 2
  %byte2 = load i8, ptr %at2, align 1
  %wide2 = sext i8 %byte2 to i32
  %square2 = mul i32 %wide2, %wide2
  %sum2 = add i32 %sum1, %square2
  %at3 = getelementptr inbounds i8, ptr %a, i64 3
  %byte3 = load i8, ptr %at3, align 1
  %wide3 = sext i8 %byte3 to i32
  %square3 = mul i32 %wide3, %wide3
  %sum3 = add i32 %sum2, %square3
  ret i32 %sum3
}

; CHECK-LABEL: @across_a_store(
; CHECK-NOT: load i32
; CHECK: ret i32 %sum3
define i32 @across_a_store(ptr %a, i32 %start) {
  %byte0 = load i8, ptr %a, align 4
  %wide0 = sext i8 %byte0 to i32
  %square0 = mul i32 %wide0, %wide0
  %sum0 = add i32 %start, %square0
  %at1 = getelementptr inbounds i8, ptr %a, i64 1
  %byte1 = load i8, ptr %at1, align 1
  store i8 0, ptr %a
  %wide1 = sext i8 %byte1 to i32
  %square1 = mul i32 %wide1, %wide1
  %sum1 = add i32 %sum0, %square1
  %at2 = getelementptr inbounds i8, ptr %a, i64 2
  %byte2 = load i8, ptr %at2, align 1
  %wide2 = sext i8 %byte2 to i32
  %square2 = mul i32 %wide2, %wide2
  %sum2 = add i32 %sum1, %square2
  %at3 = getelementptr inbounds i8, ptr %a, i64 3
  %byte3 = load i8, ptr %at3, align 1
  %wide3 = sext i8 %byte3 to i32
  %square3 = mul i32 %wide3, %wide3
  %sum3 = add i32 %sum2, %square3
  ret i32 %sum3
}
