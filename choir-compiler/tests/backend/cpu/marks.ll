; RUN: marks

; CHECK: @kernel_fast() prefix <{ [32 x i8] }> <{ [32 x i8] c"\89chf{{.+}}\00*_fast\00
define void @kernel_fast() {
  call void @a_function_with_a_long_name_7()
  ret void
}

; CHECK: @a_function_with_a_long_name_7() prefix {{.+}}\00n_with_a_long_name_7"
define internal void @a_function_with_a_long_name_7() {
  ret void
}
