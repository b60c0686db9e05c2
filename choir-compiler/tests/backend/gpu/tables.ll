; TARGETS: NV AMD
; RUN: tables.place table=squares

; NV: @squares = external addrspace(1) constant [65536 x i8], align 4
; AMD: @squares = external addrspace(4) constant [65536 x i8], align 4
@squares = external constant [65536 x i8], align 4

; CHECK: load i32, ptr addrspacecast (ptr addrspace({{[14]}}) @squares to ptr)
; CHECK: "no-jump-tables"="true"
define i32 @first() {
  %square = load i32, ptr @squares
  ret i32 %square
}

; -----
; RUN: tables.load_addresses table=cubes table=unread

; CHECK-NOT: @cubes =
; NV: @cubes_address = protected addrspace(4) externally_initialized global ptr addrspace(1) null
; AMD: @cubes_address = protected addrspace(1) externally_initialized global ptr addrspace(1) null
; CHECK: @unread_address =
@cubes = external addrspace(1) constant [65536 x i8], align 4

; CHECK: [[START:%.+]] = load ptr addrspace(1), {{.+}} @cubes_address, align 8, !invariant.load
; CHECK: [[SECOND:%.+]] = getelementptr i8, ptr addrspace(1) [[START]], i64 4
; CHECK: %at = getelementptr i32, ptr addrspace(1) [[SECOND]], i64 %index
; CHECK: load i32, ptr addrspace(1) %at, align 4, !invariant.load
; CHECK: load i32, ptr addrspace(1) %other, align 4{{$}}
define i32 @sum(i64 %index, ptr addrspace(1) %other) {
  %at = getelementptr i32, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @cubes, i64 4), i64 %index
  %cube = load i32, ptr addrspace(1) %at
  %term = load i32, ptr addrspace(1) %other
  %sum = add i32 %cube, %term
  ret i32 %sum
}
