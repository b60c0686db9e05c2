// What the peers use of CUDA, as HIP's headers define it, so that clang needs no ROCm to compile them.

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __launch_bounds__(threads) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#define INLINE static __device__ inline __attribute__((always_inline))

typedef unsigned long size_t;
struct float2 { alignas(8) float x; float y; };
struct float3 { float x, y, z; };
struct float4 { alignas(16) float x; float y, z, w; };
struct uint3 { unsigned x, y, z; };
INLINE float2 make_float2(float x, float y) { return {x, y}; }
INLINE float3 make_float3(float x, float y, float z) { return {x, y, z}; }
INLINE float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

#define AXES(name) (uint3{__builtin_amdgcn_##name##_x(), __builtin_amdgcn_##name##_y(), __builtin_amdgcn_##name##_z()})
#define threadIdx AXES(workitem_id)
#define blockIdx AXES(workgroup_id)
#define blockDim AXES(workgroup_size)
// The grid's sizes are the first of a kernel's hidden arguments.
#define gridDim (*(const uint3 *)__builtin_amdgcn_implicitarg_ptr())

INLINE void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <class T> INLINE T atomicAdd(T *at, decltype(+T()) value) {
    return __hip_atomic_fetch_add(at, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

INLINE int own_lane() { return __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0)); }

template <class T> INLINE T from_lane(T value, int lane) {
    int source = (unsigned)lane < WARP ? lane : own_lane();
    int words[sizeof(T) / 4];
    __builtin_memcpy(words, &value, sizeof(T));
    for (int &word : words) word = __builtin_amdgcn_ds_bpermute(source << 2, word);
    return __builtin_bit_cast(T, words);
}

#define __shfl_sync(mask, value, lane) from_lane(value, (lane) & (WARP - 1))
#define __shfl_up_sync(mask, value, distance) from_lane(value, own_lane() - (distance))
#define __shfl_down_sync(mask, value, distance) from_lane(value, own_lane() + (distance))
#define __shfl_xor_sync(mask, value, bits) from_lane(value, own_lane() ^ (bits))

#define __brev __builtin_bitreverse32
#define __popc __builtin_popcount
#define __uint_as_float(bits) __builtin_bit_cast(float, (unsigned)(bits))
#define __float_as_uint(value) __builtin_bit_cast(unsigned, (float)(value))
#define min __builtin_elementwise_min
#define max __builtin_elementwise_max
#define abs __builtin_elementwise_abs
#define exp __builtin_elementwise_exp
#define fma __builtin_elementwise_fma
#define expf __builtin_expf
#define logf __builtin_logf
#define fabsf __builtin_fabsf
#define floorf __builtin_floorf
#define fmaf __builtin_fmaf
#define fmaxf __builtin_fmaxf
#define fminf __builtin_fminf
#define sqrtf __builtin_sqrtf
