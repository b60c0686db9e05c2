target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @store(i16 %value, ptr addrspace(1) %to) "amdgpu-flat-work-group-size"="1,256" {
  store i16 %value, ptr addrspace(1) %to
  ret void
}
