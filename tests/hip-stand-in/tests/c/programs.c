// Control flow, every kind of memory, and threads that work together.

#include "check.h"

#define CALLED static __attribute__((noinline))

CALLED u32 collatz(u32 number) {
    u32 steps = 0;
    for (; number > 1 && steps < 50; steps++) number = number % 2 ? 3 * number + 1 : number / 2;
    return steps;
}

CALLED u32 fibonacci(u32 number) { return number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2); }

// It gets flat addresses of every space.
CALLED u64 mix(const volatile u8 *bytes) {
    return bytes[0] + *(const volatile i16 *)(bytes + 2) + *(const volatile u64 *)bytes;
}

static u32 (*const functions[])(u32) = {collatz, fibonacci};
static const i16 table[] = {-3, 500, 7, -32768, 11, 13, 17};

BODY(control) {
    u32 seed = in[index] >> 7 ^ in[index + 1];
    PUT(collatz(seed % 1000));
    PUT(functions[seed % 2](seed % 9));
    PUT(table[seed % 7]);
    u64 stack[40];
    for (u32 i = 0; i < 40; i++) stack[i] = in[index + i];
    ((u8 *)stack)[seed % 320] = 1;
    ((i16 *)stack)[seed % 160] = -2;
    PUT(stack[seed % 320 / 8] + ((i8 *)stack)[seed % 319]);
    PUT(mix((u8 *)(seed % 3 ? &stack[seed % 40] : &in[index])));
    // This one stays in registers, with an index that is known only at run time.
    VECTOR(u32, 16) registers;
    __builtin_memcpy(&registers, in + index, sizeof registers);
    registers[seed % 16] = 5;
    PUT(registers[seed / 16 % 16]);
    u64 unaligned;
    __builtin_memcpy(&unaligned, (const u8 *)in + seed % 999, 8);
    PUT(unaligned);
}

FOR_EACH_THREAD(control_in_lanes, control, 8, 128)
FOR_EACH_BLOCK(control_in_scalars, control, 8, 32)

#ifdef __AMDGCN__

#define RELAXED __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE

KERNEL(indices) {
    u32 thread = THREAD + 5 * (__builtin_amdgcn_workitem_id_y() + 3 * __builtin_amdgcn_workitem_id_z());
    u32 block = BLOCK + 2 * (__builtin_amdgcn_workgroup_id_y() + 3 * __builtin_amdgcn_workgroup_id_z());
    u32 sizes = __builtin_amdgcn_workgroup_size_x() + 10 * __builtin_amdgcn_workgroup_size_z();
    out[105 * block + thread] += 105 * block + thread + 10000 * (sizes + 100 * __builtin_amdgcn_grid_size_y());
}

KERNEL(shared_memory) {
    SHARED u64 sums[200];
    SHARED i8 bytes[200];
    extern __attribute__((address_space(3))) u16 dynamic[];
    u32 thread = THREAD;
    sums[thread] = bytes[thread] = dynamic[thread] = in[200 * BLOCK + thread];
    for (u32 step = 1; step < 200; step *= 2) {
        barrier();
        u64 before = thread >= step ? sums[thread - step] : 0;
        barrier();
        sums[thread] += before;
    }
    barrier();
    u64 mirrored = bytes[199 - thread] + dynamic[199 - thread];
    out[200 * BLOCK + thread] = sums[thread] + mirrored + mix((u8 *)&sums[thread / 2]);
}

#define ATOMICS(cells, value) { \
    __scoped_atomic_fetch_add(&cells[0], value, RELAXED); \
    __scoped_atomic_fetch_add((u32 *)&cells[1], value, RELAXED); \
    __scoped_atomic_fetch_sub((u32 *)&cells[2], value, RELAXED); \
    __scoped_atomic_fetch_xor(&cells[3], value, RELAXED); \
    __scoped_atomic_fetch_or((u32 *)&cells[4], 1u << value % 29, RELAXED); \
    __scoped_atomic_fetch_max(&cells[5], value, RELAXED); \
    __scoped_atomic_fetch_min((i64 *)&cells[6], value, RELAXED); \
    __scoped_atomic_fetch_max((i32 *)&cells[7], value, RELAXED); \
    __scoped_atomic_fetch_add((f32 *)&cells[8], value % 16, RELAXED); \
    __scoped_atomic_fetch_add((f64 *)&cells[9], value % 1024, RELAXED); \
    __scoped_atomic_fetch_max((f32 *)&cells[10], value % 1000, RELAXED); \
    __scoped_atomic_fetch_add((u8 *)&cells[11] + value % 8, 1, RELAXED); \
}

KERNEL(atomics) {
    SHARED u64 cells[12];
    if (THREAD < 12) cells[THREAD] = 0;
    barrier();
    u64 value = in[THREAD];
    if (THREAD % 7 != 3) {
        ATOMICS(out, value)
        ATOMICS(((u64 *)cells), value)
        // The lanes of a wave take their turns in order, so this is a scan.
        u32 *sum = (u32 *)&out[24 + __builtin_amdgcn_readfirstlane(THREAD / WAVE)];
        out[40 + THREAD] = __scoped_atomic_fetch_add(sum, value, RELAXED);
    }
    barrier();
    if (THREAD < 12) out[12 + THREAD] = cells[THREAD];
}

// Each wave waits for the one after it, in its own block or in the next.
KERNEL(chain) {
    if (THREAD % 64 != 0) return;
    u32 link = 2 * BLOCK + THREAD / 64;
    u64 next = 1;
    while (link < 15 && !(next = __scoped_atomic_load_n(&out[link + 1], __ATOMIC_ACQUIRE, __MEMORY_SCOPE_DEVICE))) {}
    __scoped_atomic_store_n(&out[link], 3 * next, __ATOMIC_RELEASE, __MEMORY_SCOPE_DEVICE);
}

KERNEL(lanes) {
    u32 lane = __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0));
    u32 value = in[THREAD];
    out += 6 * THREAD;
    PUT(lane);
    PUT((u32)__builtin_amdgcn_ds_bpermute(4 * (lane * 5 % WAVE), value));
    PUT((u32)__builtin_amdgcn_ds_permute(4 * ((lane + 3) % WAVE), value));
    PUT((u32)__builtin_amdgcn_readlane(value, 17));
    PUT(__builtin_amdgcn_ballot_w64(value % 2));
    if (lane >= 5) PUT((u32)__builtin_amdgcn_readfirstlane(value));
}

#else

EXPECT(indices) {
    for (u32 index = 0; index < 105 * 24; index++) out[index] = index + 10000 * (75 + 100 * 9);
}

EXPECT(shared_memory) {
    for (u32 block = 0; block < 2; block++, in += 200) {
        u64 sums[200], sum = 0;
        for (u32 i = 0; i < 200; i++) sums[i] = sum += (i8)in[i];
        for (u32 i = 0; i < 200; i++) PUT(sums[i] + (i8)in[199 - i] + (u16)in[199 - i] + mix((u8 *)&sums[i / 2]));
    }
}

EXPECT(atomics) {
    for (u32 thread = 0; thread < 150; thread++) {
        u64 value = in[thread];
        if (thread % 7 == 3) continue;
        out[0] += value;
        *(u32 *)&out[1] += value;
        *(u32 *)&out[2] -= value;
        out[3] ^= value;
        out[4] |= 1u << value % 29;
        if (value > out[5]) out[5] = value;
        if ((i64)value < (i64)out[6]) out[6] = value;
        if ((i32)value > (i32)out[7]) out[7] = (u32)value;
        *(f32 *)&out[8] += value % 16;
        *(f64 *)&out[9] += value % 1024;
        if (value % 1000 > *(f32 *)&out[10]) *(f32 *)&out[10] = value % 1000;
        ((u8 *)&out[11])[value % 8]++;
        out[40 + thread] = out[24 + thread / wave];
        *(u32 *)&out[24 + thread / wave] += value;
    }
    __builtin_memcpy(out + 12, out, 12 * sizeof *out);
}

EXPECT(chain) {
    for (i32 link = 15; link >= 0; link--) out[link] = 3 * (link < 15 ? out[link + 1] : 1);
}

EXPECT(lanes) {
    for (u32 thread = 0; thread < 128; thread++) {
        u32 lane = thread % wave;
        const u64 *values = in + thread - lane;
        u64 ballot = 0;
        for (u32 i = 0; i < wave; i++) ballot |= values[i] % 2 << i;
        PUT(lane);
        PUT((u32)values[lane * 5 % wave]);
        PUT((u32)values[(lane - 3) % wave]);
        PUT((u32)values[17]);
        PUT(ballot);
        PUT(lane >= 5 ? (u32)values[5] : 0);
    }
}

const struct check checks[] = {
    CHECK(control_in_lanes, 2, 64, 8 * 128),
    CHECK(control_in_scalars, 32, 1, 8 * 32),
    {"indices", {2, 3, 4}, {5, 3, 7}, 0, 105 * 24, indices},
    {"shared_memory", {2, 1, 1}, {200, 1, 1}, 400, 400, shared_memory},
    CHECK(atomics, 1, 150, 190),
    CHECK(chain, 8, 128, 16),
    CHECK(lanes, 1, 128, 6 * 128),
    {0},
};

#endif
