// Kernels that check their own results. Each writes the line of a failed check to `failed`, and counts the threads that
// reach its end in `failed[1]`. The rest of that buffer starts as zeros.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>
#include <mma.h>
#include <stdio.h>

#define KERNEL(name, ...) extern "C" __global__ void name(unsigned *failed, ##__VA_ARGS__)
#define CHECK(holds) if (!(holds)) atomicCAS(failed, 0, __LINE__)
#define DONE() atomicAdd(failed + 1, 1)
#define ALL 0xffffffffu
#define T ((int)threadIdx.x)
#define LANE (T % 32)

struct Pair { char tag; double value; };
__constant__ short primes[] = {2, 3, 5, -7};
__device__ const char *names[] = {"zero", "one"};
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int twice(int n) { return 2 * n; }
__device__ int (*functions[])(int) = {fibonacci, twice};
__device__ __noinline__ Pair bump(Pair pair, int *through) {
    *through += 1;
    return {char(pair.tag + 1), pair.value * 2};
}
__device__ __noinline__ int first(const short *values) { return *values; }
struct Table { long long values[3]; };

KERNEL(calls, Table table) {
    __shared__ int slots[64];
    int own[8] = {};
    CHECK(table.values[T % 3] == 10 + T % 3);
    CHECK(functions[T % 2](10) == (T % 2 ? 20 : 55));
    CHECK(names[T % 2][2] == (T % 2 ? 'e' : 'r') && primes[3 - T % 2] == (T % 2 ? 5 : -7));
    CHECK(first(primes + T % 2) == 2 + T % 2);
    slots[T] = 5;
    int *place = T % 2 ? &slots[T] : &own[T % 8];
    Pair pair = bump({char(T), T + 0.5}, place);
    CHECK(pair.tag == T + 1 && pair.value == 2 * T + 1 && slots[T] + own[T % 8] == 6);
    CHECK(__isShared(place) == T % 2 && __isGlobal(failed));
    CHECK(fabsf(sinf(1e6f + T) - (float)sin(1e6 + T)) < 1e-6f && fabs(exp(log(T + 1.0)) - (T + 1)) < 1e-12);
    CHECK(fabsf(__expf(__logf(T + 1.0f)) - (T + 1)) < 1e-3f);
    CHECK(fabs(pow(T + 1.0, 1.5) / sqrt(T + 1.0) - (T + 1)) < 1e-12);
    DONE();
}

KERNEL(barriers) {
    extern __shared__ int sums[];
    __shared__ int4 vectors[100];
    if (T >= 100) return;
    sums[T] = T;
    vectors[T] = make_int4(T, 1, 2, -T);
    for (int step = 64; step > 0; step /= 2) {
        __syncthreads();
        if (T < step && T + step < 100) sums[T] += sums[T + step];
    }
    CHECK(__syncthreads_count(T % 4 == 0) == 25 && sums[0] == 4950);
    CHECK(__syncthreads_or(T == 70) && !__syncthreads_and(T != 70));
    int4 other = vectors[99 - T];
    CHECK(other.x == 99 - T && other.w == T - 99);
    // The unaligned form lets the lanes of a warp arrive from different places.
    if (T % 2) { sums[T] = -T; asm volatile("barrier.sync 1; // odd" ::: "memory"); }
    else { asm volatile("barrier.sync 1; // even" ::: "memory"); CHECK(sums[T + 1] == -T - 1); }
    DONE();
}

KERNEL(warps) {
    // The second warp has 16 lanes; the masks name those that do not exist.
    int lanes = T < 32 ? 32 : 16;
    unsigned live = ALL >> (32 - lanes);
    CHECK(__shfl_sync(ALL, T, 3, 8) == T / 8 * 8 + 3 && __shfl_xor_sync(ALL, T * 1.5, 5) == (T ^ 5) * 1.5);
    int up = __shfl_up_sync(ALL, T, 3, 16), down = __shfl_down_sync(ALL, T, 3, 4);
    CHECK(up == (T % 16 < 3 ? T : T - 3) && down == (T % 4 ? T : T + 3));
    CHECK(__ballot_sync(ALL, T % 2) == (0xaaaaaaaa & live) && __any_sync(ALL, LANE == 9) && !__all_sync(ALL, LANE));
    CHECK(__match_any_sync(ALL, T / 4) == 15u << LANE / 4 * 4);
    CHECK(__reduce_add_sync(ALL, LANE) == lanes * (lanes - 1) / 2 && __reduce_min_sync(ALL, 3 - LANE) == 4 - lanes);
    CHECK(__reduce_or_sync(0xffu << LANE / 8 * 8, 1u << LANE) == 0xffu << LANE / 8 * 8);
    int swapped;
    if (T % 2) swapped = __shfl_xor_sync(ALL, fibonacci(T % 4), 1);
    else swapped = __shfl_xor_sync(ALL, -T, 1);
    CHECK(swapped == (T % 2 ? 1 - T : T % 4 ? 2 : 1));
    __syncwarp();
    CHECK(__activemask() == live);
    if (LANE >= 10) return;
    CHECK(__ballot_sync(ALL, 1) == 0x3ff);
    DONE();
}

KERNEL(atomics) {
    __shared__ unsigned wrapping, lock, guarded;
    __shared__ int least;
    __shared__ double total;
    __shared__ __half2 halves;
    if (T == 0) { wrapping = lock = guarded = least = 0; total = 0; halves = __floats2half2_rn(0, 0); }
    __syncthreads();
    atomicInc(&wrapping, 9); atomicMin(&least, 5 - T); atomicAdd(&total, 0.25);
    atomicAdd(&halves, __floats2half2_rn(1, -2));
    while (atomicCAS(&lock, 0, 1)) __nanosleep(20);
    __threadfence_block();
    *(volatile unsigned *)&guarded += 1;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    CHECK(wrapping == 4 && least == -58 && total == 16 && guarded == 64 && __high2float(halves) == -128);
    // Every block waits for every other.
    atomicAdd((float *)failed + 2, 0.5f);
    atomicMax((unsigned long long *)failed + 2, (1ull << 40) + blockIdx.x);
    __threadfence();
    atomicAdd(failed + 3, 1);
    while (*(volatile unsigned *)(failed + 3) < 64 * gridDim.x) {}
    __threadfence();
    CHECK(((volatile float *)failed)[2] == 32 * gridDim.x && ((volatile unsigned *)failed)[4] == gridDim.x - 1);
    DONE();
}

KERNEL(copies) {
    __shared__ __align__(16) unsigned tile[2][32][4];
    unsigned *source = failed + 4 + 4 * T;
    for (int i = 0; i < 4; i++) source[i] = 4 * T + i + 1;
    __threadfence();
    __pipeline_memcpy_async(tile[0][T], source, 16);
    __pipeline_commit();
    __pipeline_memcpy_async(tile[1][T], source, 16, 8);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    CHECK(tile[0][T][3] == 4 * T + 4);
    __pipeline_wait_prior(0);
    CHECK(tile[1][T][1] == 4 * T + 2 && tile[1][T][2] == 0);
    DONE();
}

__device__ int left(int row, int k) { return (row * 7 + k * 3) % 11 - 5; }
__device__ int right(int k, int column) { return (k * 5 + column * 2) % 13 - 6; }
__device__ int product(int row, int column, int depth) {
    int sum = row - column;
    for (int k = 0; k < depth; k++) sum += left(row, k) * right(k, column);
    return sum;
}

// The fragments come from `ldmatrix`, as in real kernels. It sees each type as pairs of bytes.
#define MMA(name, Element, Sum, constraint, instruction)                                                               \
    KERNEL(name) {                                                                                                     \
        const int K = 32 / sizeof(Element), RUN = K / 2, row = T / 4, column = T % 4 * 2;                              \
        __shared__ __align__(16) Element a[16][K], b[8][K];                                                            \
        for (int i = T; i < 16 * K; i += 32) a[i / K][i % K] = (float)left(i / K, i % K);                              \
        for (int i = T; i < 8 * K; i += 32) b[i / K][i % K] = (float)right(i % K, i / K);                              \
        __syncwarp();                                                                                                  \
        unsigned x[4], y[2];                                                                                           \
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"                                \
            : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])                                                           \
            : "r"((unsigned)__cvta_generic_to_shared(&a[T % 16][T / 16 * RUN])) : "memory");                           \
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.b16 {%0, %1}, [%2];"                                               \
            : "=r"(y[0]), "=r"(y[1]) : "l"(&b[T % 8][T / 8 % 2 * RUN]) : "memory");                                    \
        Sum d[4];                                                                                                      \
        for (int i = 0; i < 4; i++) d[i] = row + i / 2 * 8 - (column + i % 2);                                         \
        asm volatile(instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                    \
            : constraint(d[0]), constraint(d[1]), constraint(d[2]), constraint(d[3])                                   \
            : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));                                       \
        for (int i = 0; i < 4; i++) CHECK(d[i] == product(row + i / 2 * 8, column + i % 2, K));                        \
        DONE();                                                                                                        \
    }
MMA(mma_f16, __half, float, "+f", "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32")
MMA(mma_bf16, __nv_bfloat16, float, "+f", "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32")
MMA(mma_tf32, float, float, "+f", "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32")
MMA(mma_s8, signed char, int, "+r", "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32")

KERNEL(transposes) {
    __shared__ __align__(16) unsigned short tile[8][8];
    for (int i = T; i < 64; i += 32) tile[i / 8][i % 8] = i;
    __syncwarp();
    unsigned pair, back;
    asm volatile("ldmatrix.sync.aligned.m8n8.x1.trans.b16 {%0}, [%1];" : "=r"(pair) : "l"(tile[T % 8]) : "memory");
    CHECK((pair & 0xffff) == T % 4 * 16 + T / 4 && pair >> 16 == T % 4 * 16 + 8 + T / 4);
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(back) : "r"(pair));
    CHECK(back == (2 * T | 2 * T + 1 << 16));
    DONE();
}

template <int M, int N, class Element, class Sum> __device__ void tiles(unsigned *failed) {
    using namespace nvcuda::wmma;
    __shared__ __align__(32) Element a[M][32], b[N][16];
    __shared__ __align__(32) Sum c[M][N];
    for (int i = T; i < M * 16; i += 32) a[i / 16][i % 16] = (float)left(i / 16, i % 16);
    for (int i = T; i < N * 16; i += 32) b[i / 16][i % 16] = (float)right(i % 16, i / 16);
    for (int i = T; i < M * N; i += 32) c[i / N][i % N] = (float)(i / N - i % N);
    __syncwarp();
    fragment<matrix_a, M, N, 16, Element, row_major> x;
    fragment<matrix_b, M, N, 16, Element, col_major> y;
    fragment<accumulator, M, N, 16, Sum> z;
    load_matrix_sync(x, a[0], 32);
    load_matrix_sync(y, b[0], 16);
    load_matrix_sync(z, c[0], N, mem_row_major);
    mma_sync(z, x, y, z);
    store_matrix_sync(c[0], z, M, mem_col_major);
    __syncwarp();
    for (int i = T; i < M * N; i += 32) CHECK((float)(&c[0][0])[i] == product(i % M, i / M, 16));
}

KERNEL(wmma) {
    tiles<16, 16, __half, float>(failed);
    tiles<8, 32, __half, __half>(failed);
    tiles<32, 8, __nv_bfloat16, float>(failed);
    tiles<16, 16, signed char, int>(failed);
    DONE();
}

KERNEL(prints) {
    printf("[%s %5.2f %-3d| %lld %#x %c 100%%]\n", names[1], 2.5f, -T - 4, 1ll << 40, 255, 'z');
    DONE();
}
