// Every operator on every type, on values that differ between lanes and on values that do not.

#include "check.h"

#define OPERANDS(type, bits) \
    type a = AS(type, (bits)in[3 * index]), b = AS(type, (bits)in[3 * index + 1]), c = AS(type, (bits)in[3 * index + 2])
#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define RELATIONS(a, b) ((a < b) | (a <= b) << 1 | (a == b) << 2 | (a != b) << 3 | (a >= b) << 4 | (a > b) << 5)

// One line of a macro has one line number, so a wrong output is told by its index.
#define INTEGERS(type, bits) { \
    OPERANDS(type, bits); \
    u32 count = b & (8 * sizeof(type) - 1); \
    type divisor = b == 0 || b == (type)-1 ? 3 : b, product; \
    PUT((type)(a + b)); PUT((type)(a - b)); PUT((type)(a * b + c)); PUT((type)(a + b + c)); \
    PUT((type)(a << count)); PUT((type)(a >> count)); PUT((type)((a << 3) + b)); PUT((type)(a & b | ~a & c)); \
    PUT((type)(a ^ b ^ c)); PUT((type)~(a ^ b)); PUT((type)(a & ~b | c)); PUT((type)(a >> 3 & 31)); \
    PUT((type)(a / 7)); PUT(RELATIONS(a, b)); PUT(a < 77 ? b : c); \
    PUT(MIN(MIN(a, b), c)); PUT(MAX(MIN(a, b), c)); PUT(MIN(MAX(a, (type)3), (type)100)); \
    PUT(__builtin_elementwise_add_sat(a, b)); PUT(__builtin_elementwise_sub_sat(a, b)); \
    PUT(__builtin_add_overflow(a, c, &product)); PUT(__builtin_mul_overflow(a, c, &product)); \
    PUT((type)(a > b ? a - b : b - a)); \
    if (sizeof(type) >= 4 || (type)-1 > 0) { PUT((type)(a / divisor)); PUT((type)(a % divisor)); } \
}

#define BITS(type, width) { \
    OPERANDS(type, type); \
    PUT(__builtin_popcountg(a)); PUT(__builtin_clzg(a, width)); PUT(__builtin_ctzg(a, width)); \
    PUT(__builtin_bitreverse##width(a)); PUT(__builtin_bswap##width(a)); PUT(__builtin_rotateleft##width(a, b)); \
    PUT((type)(a | (type)1 << c % width)); PUT((type)(a & ~((type)1 << c % width))); PUT(a >> c % width & 1 ? b : c); \
}

BODY(integers) {
    INTEGERS(u8, u8)
    INTEGERS(i8, u8)
    INTEGERS(u16, u16)
    INTEGERS(i16, u16)
    INTEGERS(u32, u32)
    INTEGERS(i32, u32)
    INTEGERS(u64, u64)
    INTEGERS(i64, u64)
    BITS(u16, 16)
    BITS(u32, 32)
    BITS(u64, 64)
    OPERANDS(u32, u32);
    PUT((u64)a * b + in[3 * index + 2]);
    PUT((i64)(i32)a * (i32)b + in[3 * index + 2]);
    PUT((unsigned __int128)in[3 * index] * in[3 * index + 1] >> 64);
    PUT((a & 0xFFFFFF) * (b & 0xFFFFFF) + c);
    PUT(((i32)a << 8 >> 8) * ((i32)b << 8 >> 8));
    PUT(a >> b % 32 & (1u << c % 32) - 1);
    PUT((i32)a << 5 >> 20);
    PUT(a & 0xFF00 | b >> 24 | c << 16);
    PUT((u8)(a >> 8) + (i16)(b >> 16));
    PUT(__builtin_clrsb(a));
    PUT(__builtin_elementwise_abs((i32)a));
}

// Which NaN comes out is not promised.
INLINE u64 half(f16 value) { return value != value ? 1 : AS(u16, value); }
INLINE u64 single(f32 value) { return value != value ? 1 : AS(u32, value); }
INLINE u64 twice(f64 value) { return value != value ? 1 : AS(u64, value); }

// LLVM 22 lets signalling NaNs into `v_max3`, which gives a wrong result for them. So that gets only sums and products.
#define FLOATS(type, bits, show) { \
    OPERANDS(type, bits); \
    PUT(show(a + b)); PUT(show(a - b)); PUT(show(a * b)); PUT(show(a / b)); PUT(show(c / a)); \
    PUT(show(-a * __builtin_elementwise_abs(b))); PUT(show(a * (type)0.5)); PUT(show(a + (type)3)); \
    PUT(show(__builtin_elementwise_sqrt(a))); PUT(show(__builtin_elementwise_floor(a))); \
    PUT(show(__builtin_elementwise_ceil(a))); PUT(show(__builtin_elementwise_trunc(a))); \
    PUT(show(__builtin_elementwise_rint(a))); PUT(show(__builtin_elementwise_round(a))); \
    PUT(show(__builtin_elementwise_copysign(a, b))); PUT(show(a < b ? -c : a)); \
    PUT(show(__builtin_elementwise_minimum(a, b))); PUT(show(__builtin_elementwise_maximum(a, c))); \
    PUT(show(__builtin_elementwise_minimumnum(a, b) + (type)0)); \
    PUT(show(__builtin_elementwise_maximumnum(__builtin_elementwise_maximumnum(a + b, a - c), b * c) + (type)0)); \
    PUT(RELATIONS(a, b)); PUT(!(a < c) | !(a >= c) << 1 | __builtin_isunordered(a, c) << 2); \
    PUT(__builtin_isfpclass(a, 0x90) | __builtin_isfpclass(a, 0x26) << 1 | __builtin_isfpclass(a, 0x341) << 2); \
    PUT(half(a)); PUT(single(a)); PUT(twice(a)); \
    PUT(a > -3e4 && a < 3e4 ? (i16)a : 0); PUT(a > -2e9 && a < 2e9 ? (i32)a : 0); PUT(a > -1 && a < 4e9 ? (u32)a : 0); \
    PUT(a > -9e18 && a < 9e18 ? (i64)a : 0); PUT(a > -1 && a < 1e19 ? (u64)a : 0); \
    u64 whole = in[3 * index]; \
    PUT(show((u8)(whole >> 8))); PUT(show((i16)whole)); PUT(show((u16)whole)); PUT(show((i32)whole)); \
    PUT(show((u32)whole)); PUT(show((i64)whole)); PUT(show(whole)); \
}

BODY(floats) {
    FLOATS(f16, u16, half)
    FLOATS(f32, u32, single)
    FLOATS(f64, u64, twice)
    int exponent = (i32)in[3 * index + 1] % 300;
    {
        OPERANDS(f32, u32);
        PUT(single(__builtin_fmaf(a, b, c)));
        PUT(single(__builtin_fmaf(a, 1.25f, c)));
        PUT(single(__builtin_fmaf(AS(f16, (u16)(in[3 * index] >> 16)), b, -(f32)AS(f16, (u16)in[3 * index + 2]))));
        PUT(single(__builtin_ldexpf(a, exponent)));
    }
    OPERANDS(f64, u64);
    PUT(twice(__builtin_fma(a, b, c)));
    PUT(twice(__builtin_ldexp(a, 8 * exponent)));
    PUT(twice(__builtin_frexp(a, &exponent)));
    PUT(__builtin_isfinite(a) ? exponent : 0);
}

#define PACKED(type) { \
    OPERANDS(type, u64); \
    PUT(AS(u64, a + b)); PUT(AS(u64, a - b)); PUT(AS(u64, a * b + c)); PUT(AS(u64, a << (b & 7))); \
    PUT(AS(u64, a >> (b & 7))); PUT(AS(u64, MIN(a, b))); PUT(AS(u64, MAX(a.yxwz, c.xxzz))); PUT(AS(u64, a + 3)); \
    PUT(AS(u64, __builtin_elementwise_add_sat(a, b))); PUT(AS(u64, __builtin_elementwise_sub_sat(a, b))); \
}

typedef VECTOR(u16, 4) u16x4;
typedef VECTOR(i16, 4) i16x4;
typedef VECTOR(u8, 8) u8x8;
typedef VECTOR(f16, 2) f16x2;
typedef VECTOR(f32, 2) f32x2;

INLINE u64 halves(f16x2 value) { return half(value.x) | half(value.y) << 32; }
INLINE u64 singles(f32x2 value) { return single(value.x) | single(value.y) << 32; }

BODY(vectors) {
    PACKED(u16x4)
    PACKED(i16x4)
    {
        OPERANDS(u8x8, u64);
        PUT(AS(u64, a + b));
        PUT(AS(u64, a.s73610245 ^ c));
        PUT(a.s0 * b.s0 + a.s1 * b.s1 + a.s2 * b.s2 + a.s3 * b.s3 + (u32)in[3 * index + 2]);
    }
    {
        OPERANDS(f16x2, u32);
        PUT(halves(a + b.yx));
        PUT(halves(-a * c.xx));
        PUT(halves(a - (f16)2));
        PUT(singles(__builtin_convertvector(a, f32x2)));
    }
    OPERANDS(f32x2, u64);
    PUT(singles(a + b.yx));
    PUT(singles(-a * c.yy));
    PUT(singles(a * 2));
    PUT(singles(__builtin_elementwise_fma(a, b, -c)));
    PUT(halves(__builtin_convertvector(a, f16x2)));
}

FOR_EACH_THREAD(integers_in_lanes, integers, 256, 4096)
FOR_EACH_BLOCK(integers_in_scalars, integers, 256, 256)
FOR_EACH_THREAD(floats_in_lanes, floats, 128, 4096)
FOR_EACH_BLOCK(floats_in_scalars, floats, 128, 256)
FOR_EACH_THREAD(vectors_in_lanes, vectors, 32, 4096)
FOR_EACH_BLOCK(vectors_in_scalars, vectors, 32, 256)

#ifndef __AMDGCN__
const struct check checks[] = {
    CHECK(integers_in_lanes, 64, 64, 256 * 4096),
    CHECK(integers_in_scalars, 256, 1, 256 * 256),
    CHECK(floats_in_lanes, 64, 64, 128 * 4096),
    CHECK(floats_in_scalars, 256, 1, 128 * 256),
    CHECK(vectors_in_lanes, 64, 64, 32 * 4096),
    CHECK(vectors_in_scalars, 256, 1, 32 * 256),
    {0},
};
#endif
