; TARGETS: SM70
; RUN: fixed_blocks block=256

; CHECK: %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
; CHECK-NEXT: call void @use(i32 256, i32 %x, i32 0)
define void @reads() {
  %size = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  call void @use(i32 %size, i32 %x, i32 %y)
  ret void
}

declare void @use(i32, i32, i32)
