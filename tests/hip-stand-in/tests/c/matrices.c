// Matrix products of small whole numbers, which every format holds exactly. Each kernel finds its elements by the
// formulas from registers and lanes to rows and columns that AMD's matrix instruction calculator prints. The emulator
// goes the other way. gfx10.3 has no such instructions, and uses its dot products.

#include "check.h"

INLINE i32 a_at(const u64 *in, u32 row, u32 k) { return (i32)(in[32 * row + k] % 13) - 6; }
INLINE i32 b_at(const u64 *in, u32 k, u32 column) { return (i32)(in[1024 + 32 * k + column] % 11) - 5; }
INLINE i32 c_at(const u64 *in, u32 row, u32 column) { return in[2048 + 32 * row + column] % 101; }

#ifdef __AMDGCN__

INLINE u16 brain(f32 value) { return AS(u32, value) >> 16; }

// Adds the product of A and B, both of `size` and 32 deep, to C. In each step a lane has `count` elements of each, and
// its element `e` is at depth `K`. Its sum `e` is in row `ROW`.
#define PRODUCT(name, size, depth, type, convert, count, K, sum_type, ROW, multiply) \
    KERNEL(name) { \
        u32 lane = THREAD % WAVE, line = lane % size; \
        if (THREAD >= WAVE) return; \
        VECTOR(sum_type, size * size / WAVE) c; \
        for (u32 e = 0; e < size * size / WAVE; e++) c[e] = c_at(in, ROW, line); \
        for (u32 first = 0; first < 32; first += depth) { \
            VECTOR(type, count) a, b; \
            for (u32 e = 0; e < count; e++) { \
                a[e] = convert(a_at(in, line, first + K)); \
                b[e] = convert(b_at(in, first + K, line)); \
            } \
            c = multiply; \
        } \
        for (u32 e = 0; e < size * size / WAVE; e++) out[size * (ROW) + line] = (i64)c[e]; \
    }

#if defined(__GFX9__)

#define MFMA(name, a, b) __builtin_amdgcn_mfma_##name(a, b, c, 0, 0, 0)
#define ROW_16 4 * (lane / 16) + e
#define ROW_32 8 * (e / 4) + 4 * (lane / 32) + e % 4
#ifdef __gfx950__
PRODUCT(halves, 16, 32, f16, , 8, 8 * (lane / 16) + e, f32, ROW_16, MFMA(f32_16x16x32_f16, a, b))
#else
PRODUCT(halves, 16, 16, f16, , 4, 4 * (lane / 16) + e, f32, ROW_16, MFMA(f32_16x16x16f16, a, b))
#endif
PRODUCT(brains, 16, 16, i16, brain, 4, 4 * (lane / 16) + e, f32, ROW_16, MFMA(f32_16x16x16bf16_1k, a, b))
#ifdef __gfx90a__
PRODUCT(bytes, 16, 16, i8, , 4, 4 * (lane / 16) + e, i32, ROW_16, MFMA(i32_16x16x16i8, AS(i32, a), AS(i32, b)))
#else
PRODUCT(bytes, 16, 32, i8, , 8, 8 * (lane / 16) + e, i32, ROW_16, MFMA(i32_16x16x32_i8, AS(i64, a), AS(i64, b)))
#endif
PRODUCT(other_sums, 16, 4, f64, , 1, lane / 16, f64, 4 * e + lane / 16, MFMA(f64_16x16x4f64, a[0], b[0]))
PRODUCT(large, 32, 8, f16, , 4, 4 * (lane / 32) + e, f32, ROW_32, MFMA(f32_32x32x8f16, a, b))

#elif defined(__GFX11__)

#define WMMA(name, ...) __builtin_amdgcn_wmma_##name##_w32(__VA_ARGS__)
#define ROW 2 * e + lane / 16
typedef VECTOR(i32, 4) words;
typedef VECTOR(f16, 16) spread;
INLINE VECTOR(f16, 8) in_high_halves(spread a, spread b, VECTOR(f16, 8) c) {
    spread sums = 0;
    sums.odd = c;
    sums = WMMA(f16_16x16x16_f16, a, b, sums, 1);
    return sums.odd;
}
PRODUCT(halves, 16, 16, f16, , 16, e, f32, ROW, WMMA(f32_16x16x16_f16, a, b, c))
PRODUCT(brains, 16, 16, i16, brain, 16, e, f32, ROW, WMMA(f32_16x16x16_bf16, a, b, c))
PRODUCT(bytes, 16, 16, i8, , 16, e, i32, ROW, WMMA(i32_16x16x16_iu8, 1, AS(words, a), 1, AS(words, b), c, 0))
PRODUCT(other_sums, 16, 16, f16, , 16, e, f16, ROW, in_high_halves(a, b, c))

#elif defined(__GFX12__)

#define WMMA(name, ...) __builtin_amdgcn_wmma_##name##_w32_gfx12(__VA_ARGS__)
#define ROW 8 * (lane / 16) + e
#define K_16 8 * (e / 4) + 4 * (lane / 16) + e % 4
typedef VECTOR(i32, 2) words;
PRODUCT(halves, 16, 16, f16, , 8, K_16, f32, ROW, WMMA(f32_16x16x16_f16, a, b, c))
PRODUCT(brains, 16, 16, i16, brain, 8, K_16, f32, ROW, WMMA(f32_16x16x16_bf16, a, b, c))
PRODUCT(bytes, 16, 16, i8, , 8, ROW, i32, ROW, WMMA(i32_16x16x16_iu8, 1, AS(words, a), 1, AS(words, b), c, 0))
PRODUCT(other_sums, 16, 16, f16, , 8, K_16, f16, ROW, WMMA(f16_16x16x16_f16, a, b, c))

#endif

#define DOTS(name, size, type, count, sum_type, multiply) \
    KERNEL(name) { \
        for (u32 index = THREAD; index < size * size; index += 64) { \
            sum_type c = c_at(in, index / size, index % size); \
            for (u32 first = 0; first < 32; first += count) { \
                VECTOR(type, count) a, b; \
                for (u32 e = 0; e < count; e++) { \
                    a[e] = a_at(in, index / size, first + e); \
                    b[e] = b_at(in, first + e, index % size); \
                } \
                c = multiply; \
            } \
            out[index] = (i64)c; \
        } \
    }

#ifndef __GFX9__
DOTS(large, 32, f16, 2, f32, __builtin_amdgcn_fdot2(a, b, c, 0))
#endif
#ifdef __GFX10__
DOTS(halves, 16, f16, 2, f32, __builtin_amdgcn_fdot2(-a, -b, c, 0))
DOTS(brains, 16, i16, 2, i32, __builtin_amdgcn_sdot2(a, b, c, 0))
DOTS(bytes, 16, i8, 4, i32, __builtin_amdgcn_sdot4(AS(i32, a), AS(i32, b), c, 0))
DOTS(other_sums, 16, i8, 4, i32, __builtin_amdgcn_sdot4(AS(i32, a), AS(i32, b), c, 1))
#endif

#else

#define PRODUCT(name, size) \
    EXPECT(name) { \
        for (u32 index = 0; index < size * size; index++) { \
            i64 sum = c_at(in, index / size, index % size); \
            for (u32 k = 0; k < 32; k++) sum += a_at(in, index / size, k) * b_at(in, k, index % size); \
            PUT(sum); \
        } \
    }

PRODUCT(halves, 16)
PRODUCT(brains, 16)
PRODUCT(bytes, 16)
PRODUCT(other_sums, 16)
PRODUCT(large, 32)

const struct check checks[] = {
    CHECK(halves, 1, 64, 256),
    CHECK(brains, 1, 64, 256),
    CHECK(bytes, 1, 64, 256),
    CHECK(other_sums, 1, 64, 256),
    CHECK(large, 1, 64, 1024),
    {0},
};

#endif
