// Compiled twice: for the device by nvcc, and for the host by its C++ compiler. On the host, rounding modes come from
// the CPU and 16-bit floats from NVIDIA's own software.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <fenv.h>
#include <math.h>
#include <string.h>

typedef unsigned long long u64;
typedef unsigned __int128 u128;

#ifdef __CUDACC__
#define BOTH __device__
#define ROUNDED(mode, device, host) device
#else
#define BOTH
#define ROUNDED(mode, device, host) (fesetround(mode), host)
#endif

template <class T> BOTH T from(u64 bits) {
    T value;
    memcpy((void *)&value, &bits, sizeof value);
    return value;
}
template <class T> BOTH u64 bits(T value) {
    u64 bits = 0;
    memcpy(&bits, &value, sizeof value);
    return value != value ? ~0ull : bits;
}

#define CASE(value) if (which-- == 0) return bits(value);
#define MODE(m, mode)                                                                                                  \
    CASE(ROUNDED(mode, __fadd_##m(x, y), x + y)) CASE(ROUNDED(mode, __fmul_##m(x, y), x * y))                          \
    CASE(ROUNDED(mode, __fdiv_##m(x, y), x / y)) CASE(ROUNDED(mode, __fsqrt_##m(x), sqrtf(x)))                         \
    CASE(ROUNDED(mode, __fmaf_##m(x, y, z), fmaf(x, y, z))) CASE(ROUNDED(mode, __frcp_##m(x), 1 / x))                  \
    CASE(ROUNDED(mode, __dsub_##m(u, v), u - v)) CASE(ROUNDED(mode, __dmul_##m(u, v), u * v))                          \
    CASE(ROUNDED(mode, __ddiv_##m(u, v), u / v)) CASE(ROUNDED(mode, __dsqrt_##m(u), sqrt(u)))                          \
    CASE(ROUNDED(mode, __fma_##m(u, v, w), fma(u, v, w))) CASE(ROUNDED(mode, __double2float_##m(u), (float)u))         \
    CASE(ROUNDED(mode, __ll2float_##m(a), (float)(long long)a))                                                        \
    CASE(ROUNDED(mode, __ll2double_##m(a), (double)(long long)a))                                                      \
    CASE(__float2half_##m(x)) CASE(__float2bfloat16_##m(x))

// Leaves `which` negative, unless it is past the last case.
BOTH u64 evaluate(int &which, u64 a, u64 b, u64 c) {
    volatile float x = from<float>(a), y = from<float>(b), z = from<float>(c);
    volatile double u = from<double>(a), v = from<double>(b), w = from<double>(c);
    __half g = from<__half>(a), h = from<__half>(b);
    __nv_bfloat16 i = from<__nv_bfloat16>(a), j = from<__nv_bfloat16>(b);
    MODE(rn, FE_TONEAREST) MODE(rz, FE_TOWARDZERO) MODE(rd, FE_DOWNWARD) MODE(ru, FE_UPWARD)
    CASE(__hadd(g, h)) CASE(__hsub(g, h)) CASE(__hmul(g, h)) CASE(__hmax(g, h)) CASE(__hmin_nan(g, h))
    CASE(__hltu(g, h)) CASE(__half2float(g)) CASE(__double2half(u)) CASE(__half2int_rz(g)) CASE(__hadd_sat(g, h))
    CASE(__hadd(i, j)) CASE(__hmul(i, j)) CASE(__hmin(i, j)) CASE(__hge(i, j)) CASE(__double2bfloat16(u))
    CASE(floorf(x)) CASE(ceil(u)) CASE(rintf(x)) CASE(trunc(u)) CASE(roundf(x)) CASE(fmodf(x, y)) CASE(copysign(u, v))
    CASE(a / (b | 1)) CASE((long long)a % (long long)(b >> 1 | 1)) CASE((int)a / (short)(b & ~3 | 2))
    CASE((u64)((u128)a * b + c >> 64)) CASE((u64)(((u128)a << 64 | b) - ((u128)c << 7) >> 37))
    CASE((u64)(((u128)a << 64 | b) / (c | 1))) CASE(a << (b & 63) | a >> (-b & 63)) CASE((signed char)a >> (b & 7))
    return 0;
}

#ifdef __CUDACC__
extern "C" __global__ void twins(u64 *results, const u64 *inputs, int which) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    results[i] = evaluate(which, inputs[3 * i], inputs[3 * i + 1], inputs[3 * i + 2]);
}
#else
extern "C" bool twin(u64 *result, const u64 *inputs, int which) {
    *result = evaluate(which, inputs[0], inputs[1], inputs[2]);
    fesetround(FE_TONEAREST);
    return which < 0;
}
#endif
