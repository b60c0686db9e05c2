; RUN: remaining_checks.list sites=9

; Site 2 is behind a test that passes, 3 and 4 come from a call, and 9 is in another entry.
; CHECK: site: 1, is_slow_only: false
; CHECK-NEXT: site: 2, is_slow_only: true
; CHECK-NEXT: site: 3, is_slow_only: false
; CHECK-NEXT: site: 4, is_slow_only: false
; CHECK-NEXT: site: 5, is_slow_only: false
; CHECK-NOT: site:
define void @kernel(ptr %fault, i1 %test, i1 %other, i1 %fits) {
  %first = call i1 @__choir_settle(i1 %test)
  %second = call i1 @__choir_settle(i1 %other)
  %both = select i1 %first, i1 %second, i1 false
  br i1 %both, label %quick, label %slow
quick:
  br i1 %fits, label %calling, label %failed
slow:
  br i1 %fits, label %calling, label %failed
failed:
  %site = phi i32 [1, %quick], [2, %slow]
  call void (ptr, i32, ...) @__choir_record(ptr %fault, i32 %site, i64 7)
  ret void
calling:
  %outcome = call { i32, i32 } @kept(i1 %test, i1 %other)
  %returned = extractvalue { i32, i32 } %outcome, 0
  call void (ptr, i32, ...) @__choir_record(ptr %fault, i32 %returned)
  call void (ptr, i32, ...) @__choir_record(ptr %fault, i32 poison) "choir-sites"="5"
  ret void
}

define internal { i32, i32 } @kept(i1 %early, i1 %fails) {
  br i1 %early, label %constant, label %built
constant:
  ret { i32, i32 } { i32 3, i32 6 }
built:
  %site = select i1 %fails, i32 4, i32 0
  %with_site = insertvalue { i32, i32 } poison, i32 %site, 0
  %with_value = insertvalue { i32, i32 } %with_site, i32 8, 1
  ret { i32, i32 } %with_value
}

define void @other(ptr %fault) {
  call void (ptr, i32, ...) @__choir_record(ptr %fault, i32 9)
  ret void
}

declare i1 @__choir_settle(i1)
declare void @__choir_record(ptr, i32, ...)

; -----
; RUN: remaining_checks.note

; CHECK: @__choir_record(ptr %fault, i32 %site) [[NOTED:#[0-9]+]]
; CHECK: [[NOTED]] = { "choir-sites"="2 6" }
define void @kernel(ptr %fault, i1 %which) {
  %site = select i1 %which, i32 6, i32 2
  call void @__choir_record(ptr %fault, i32 %site)
  ret void
}

declare void @__choir_record(ptr, i32)
