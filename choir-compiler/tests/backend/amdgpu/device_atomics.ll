; TARGETS: GFX10 GFX11 GFX12
; RUN: device_atomics params=slice assembly

; CHECK-LABEL: general:
; GFX11: global_atomic_cmpswap
; GFX12-NOT: cmpswap
define void @general(ptr addrspace(1) %buffer, i32 %value) {
  atomicrmw max ptr addrspace(1) %buffer, i32 %value syncscope("agent") monotonic
  ret void
}

; CHECK-LABEL: fast:
; GFX10: global_atomic_smax
; GFX11: global_atomic_max_i32
; GFX10: global_atomic_cmpswap
; GFX11-NOT: cmpswap
; GFX11: global_atomic_add_f32
; GFX11-COUNT-2: global_atomic_cmpswap
; GFX12-NOT: cmpswap
define void @fast(ptr addrspace(1) %one, ptr addrspace(1) %other, i1 %which, i32 %value, float %number, ptr addrspace(1) %fault) {
  %buffer = select i1 %which, ptr addrspace(1) %one, ptr addrspace(1) %other
  atomicrmw max ptr addrspace(1) %buffer, i32 %value syncscope("agent") monotonic
  %next = getelementptr float, ptr addrspace(1) %one, i64 1
  atomicrmw fadd ptr addrspace(1) %next, float %number syncscope("agent") monotonic
  %unknown = load ptr addrspace(1), ptr addrspace(1) %other
  atomicrmw max ptr addrspace(1) %unknown, i32 %value syncscope("agent") monotonic
  atomicrmw max ptr addrspace(1) %fault, i32 %value syncscope("agent") monotonic
  ret void
}

define void @__choir_body(ptr %arguments, i32 %partition, i64 %chunk) {
  ret void
}
