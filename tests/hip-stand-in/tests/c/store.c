__attribute__((visibility("protected"))) unsigned short addend;

__attribute__((amdgpu_kernel, amdgpu_flat_work_group_size(1, 256)))
void store(unsigned short value, unsigned short *to) {
    *to = value + addend;
}
