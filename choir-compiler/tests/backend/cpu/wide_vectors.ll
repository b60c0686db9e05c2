; RUN: wide_vectors.note

; CHECK: define i32 @asks() [[ASKS:#[0-9]+]]
; CHECK: [[ASKS]] = { "choir-asks-width" }
define i32 @asks() {
  %bytes = call i32 @__choir_op_pure_target_vector_bytes()
  ret i32 %bytes
}
declare i32 @__choir_op_pure_target_vector_bytes()

; -----
; RUN: wide_vectors.choose

; CHECK: define internal void @helper() [[WIDE:#[0-9]+]]
; CHECK: [[WIDE]] = { "min-legal-vector-width"="512" "prefer-vector-width"="512" }
define internal void @helper() {
  ret void
}
define void @asked() "choir-asks-width" {
  ret void
}

; -----
; RUN: wide_vectors.choose

; CHECK: "prefer-vector-width"="256"
define void @other() {
  ret void
}
