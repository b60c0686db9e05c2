; TARGETS: GFX9 GFX11
; RUN: fixed_shuffles assembly

; CHECK-LABEL: neighbour:
; CHECK: quad_perm:[1,0,3,2]
define i32 @neighbour(i32 %word, i32 %other) {
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %source = xor i32 %lane, 1
  %address = shl i32 %source, 2
  %read = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %word)
  ret i32 %read
}

; CHECK-LABEL: four_away:
; GFX9: offset:swizzle(SWAP,4)
; GFX11: row_xmask:4
define i32 @four_away(i32 %word, i32 %other) {
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %source = xor i32 %lane, 4
  %address = shl i32 %source, 2
  %read = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %word)
  ret i32 %read
}

; CHECK-LABEL: other_row:
; GFX9: offset:swizzle(SWAP,16)
; GFX11: v_permlanex16_b32
define i32 @other_row(i32 %word, i32 %other) {
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %source = xor i32 %lane, 16
  %address = shl i32 %source, 2
  %read = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %word)
  ret i32 %read
}

; CHECK-LABEL: previous:
; GFX9: wave_shr:1
; GFX9-NOT: v_cndmask
; GFX11: offset:swizzle(ROTATE,0,31)
; GFX11: v_cndmask
define i32 @previous(i32 %word, i32 %other) {
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %source = call i32 @llvm.usub.sat.i32(i32 %lane, i32 1)
  %address = shl i32 %source, 2
  %read = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %word)
  ret i32 %read
}

; CHECK-LABEL: upper_half_of_eight:
; GFX9: row_shl:4
; GFX9: v_cndmask
; GFX11: v_permlane16_b32
define i32 @upper_half_of_eight(i32 %word, i32 %other) {
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %source = or i32 %lane, 4
  %address = shl i32 %source, 2
  %read = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %word)
  ret i32 %read
}

; CHECK-LABEL: unknown:
; CHECK: ds_bpermute_b32
define i32 @unknown(i32 %word, i32 %other) {
  %low = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)
  %lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %low)
  %source = xor i32 %lane, %other
  %address = shl i32 %source, 2
  %read = call i32 @llvm.amdgcn.ds.bpermute(i32 %address, i32 %word)
  ret i32 %read
}
