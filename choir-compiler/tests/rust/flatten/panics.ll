; RUN: panics.keep_entries

; CHECK: define internal void @"core::panicking::panic_const::panic_const_async_fn_resumed"(
define internal void @"core::panicking::panic_const::panic_const_async_fn_resumed"(ptr %location) noinline noreturn {
  unreachable
}

; CHECK: declare void @"core::panicking::panic_bounds_check"(i64, i64, ptr)
define internal void @"core::panicking::panic_bounds_check"(i64 %index, i64 %length, ptr %location) noinline noreturn {
  unreachable
}

; CHECK: declare void @"core::panicking::panic_const::panic_const_add_overflow"(ptr)
define internal void @"core::panicking::panic_const::panic_const_add_overflow"(ptr %location) noinline noreturn {
  unreachable
}

; -----
; RUN: panics.lower

; CHECK: site 1 at src/main.rs:7:9: [Text("index out of bounds: the len is "), Value(Unsigned(64), "{}"), Text(" but the index is "), Value(
; CHECK: site 2 at src/main.rs:7:9: [Text("too big")]
; CHECK-LABEL: define void @kernel(
; CHECK: call void @__choir_fail(i32 1, i64 %length, i64 %index, i64 0, i64 0)
; CHECK: call void @__choir_fail(i32 2, i64 0, i64 0, i64 0, i64 0)
; CHECK: call void @abort()
@file = private constant [11 x i8] c"src/main.rs"
@location = private constant <{ ptr, [16 x i8] }> <{ ptr @file, [16 x i8] c"\0B\00\00\00\00\00\00\00\07\00\00\00\09\00\00\00" }>
@text = private constant [7 x i8] c"too big"

define void @kernel(i64 %index, i64 %length) {
  switch i64 %index, label %foreign [i64 0, label %bounds
                                     i64 1, label %explicit]
bounds:
  call void @"core::panicking::panic_bounds_check"(i64 %index, i64 %length, ptr @location)
  unreachable
explicit:
  call void @"core::panicking::panic"(ptr @text, i64 7, ptr @location)
  unreachable
foreign:
  call void @abort()
  unreachable
}

declare void @"core::panicking::panic_bounds_check"(i64, i64, ptr) noreturn
declare void @"core::panicking::panic"(ptr, i64, ptr) noreturn
declare void @abort() noreturn

; -----
; RUN: panics.end_thread

; CHECK-LABEL: define void @ends(
; CHECK-NEXT: call void @__choir_panic(i32 3, i64 1, i64 2, i64 0, i64 0)
; CHECK-NEXT: ret void
define void @ends() {
  call void @__choir_fail(i32 3, i64 1, i64 2, i64 0, i64 0)
  unreachable
}

; CHECK-LABEL: @callee(
; CHECK-NEXT: call void @__choir_fail(
; CHECK-NEXT: unreachable
define internal void @callee() noinline {
  call void @__choir_fail(i32 4, i64 0, i64 0, i64 0, i64 0)
  unreachable
}

declare void @__choir_fail(i32, i64, i64, i64, i64)

; -----
; RUN: panics.lower

; Forms that a later standard library might have cost the message, and no more.
; CHECK: site 1 at src/main.rs:7:9: [Text("`core::panicking::panic_bounds_check`")]
; CHECK: site 2 at src/main.rs:7:9: [Text("`core::slice::index::slice_index_fail`")]
; CHECK: site 3 at src/main.rs:7:9: [Text("assertion `left == right` failed\n  left: ..\n right: ..")]
; CHECK: site 4 at src/main.rs:7:9: [Text("..")]
; CHECK: site 5 at :0:0: [Text("`core::panic::moved`")]
; CHECK: site 6 at src/main.rs:7:9: [Text("`std::rt::moved`")]
; CHECK: site 7 at :0:0: [Text("`__rustc::rust_begin_unwind`")]
; CHECK-LABEL: define void @later(
; CHECK-COUNT-7: call void @__choir_fail(i32 {{[1-7]}}, i64 0, i64 0, i64 0, i64 0)
; CHECK: call void @"std::process::exit"(
; CHECK: call void @"alloc::alloc::handle_alloc_error"(
@file = private constant [11 x i8] c"src/main.rs"
@location = private constant <{ ptr, [16 x i8] }> <{ ptr @file, [16 x i8] c"\0B\00\00\00\00\00\00\00\07\00\00\00\09\00\00\00" }>
@thin_location = private constant <{ ptr, [8 x i8] }> <{ ptr @file, [8 x i8] c"\07\00\00\00\09\00\00\00" }>
@template = private constant [2 x i8] c"\7F\FF"

define void @later(i32 %which, ptr %address, i64 %number) {
  switch i32 %which, label %by_reference [i32 1, label %packed    i32 2, label %by_value  i32 3, label %other_template
                                          i32 4, label %thin      i32 5, label %in_std    i32 6, label %handler
                                          i32 7, label %exit      i32 8, label %heap]
by_reference:
  call void @"core::panicking::panic_bounds_check"(ptr %address, ptr %address, ptr @location)
  unreachable
packed:
  call void @"core::slice::index::slice_index_fail"(i128 1, i64 %number, i8 0, ptr @location)
  unreachable
by_value:
  call void @"core::panicking::assert_failed::<u64, u64>"(i8 0, i64 %number, i64 %number, ptr null, ptr null, ptr @location)
  unreachable
other_template:
  call void @"core::panicking::panic_fmt"(ptr @template, i64 %number, ptr @location)
  unreachable
thin:
  call void @"core::panic::moved"(i64 %number, ptr @thin_location)
  unreachable
in_std:
  call void @"std::rt::moved"(ptr @location)
  unreachable
handler:
  call void @"__rustc::rust_begin_unwind"(ptr %address)
  unreachable
exit:
  call void @"std::process::exit"(i32 1)
  unreachable
heap:
  call void @"alloc::alloc::handle_alloc_error"(i64 1, i64 1)
  unreachable
}

declare void @"core::panicking::panic_bounds_check"(ptr, ptr, ptr) noreturn
declare void @"core::slice::index::slice_index_fail"(i128, i64, i8, ptr) noreturn
declare void @"core::panicking::assert_failed::<u64, u64>"(i8, i64, i64, ptr, ptr, ptr) noreturn
declare void @"core::panicking::panic_fmt"(ptr, i64, ptr) noreturn
declare void @"core::panic::moved"(i64, ptr) noreturn
declare void @"std::rt::moved"(ptr) noreturn
declare void @"__rustc::rust_begin_unwind"(ptr) noreturn
declare void @"std::process::exit"(i32) noreturn
declare void @"alloc::alloc::handle_alloc_error"(i64, i64) noreturn
