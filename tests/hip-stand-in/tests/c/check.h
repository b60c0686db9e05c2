// A check is a kernel, and a function on the host that gives what the kernel must write. Outputs start as zeros.

typedef unsigned char u8;
typedef signed char i8;
typedef unsigned short u16;
typedef short i16;
typedef unsigned u32;
typedef int i32;
typedef unsigned long u64;
typedef long i64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

#define INPUTS (3 * 4096)
#define VECTOR(type, length) type __attribute__((ext_vector_type(length)))
#define AS(type, value) __builtin_bit_cast(type, value)
#define INLINE static inline __attribute__((always_inline))

#ifdef __AMDGCN__

#define KERNEL(name) __attribute__((amdgpu_kernel)) void name(u64 *restrict out, const u64 *restrict in)
#define SHARED static __attribute__((address_space(3), loader_uninitialized))
#define THREAD __builtin_amdgcn_workitem_id_x()
#define BLOCK __builtin_amdgcn_workgroup_id_x()
#ifdef __GFX9__
#define WAVE 64
#else
#define WAVE 32
#endif

INLINE void barrier(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// The body is a function of `index`, `out` and `in`, which writes `width` outputs or fewer with PUT.
#define PUT(...) (*out++ = (__VA_ARGS__))
#define BODY(name) INLINE void name##_body(u32 index, u64 *restrict out, const u64 *restrict in)
#define FOR_EACH_THREAD(name, body, width, count) \
    KERNEL(name) { body##_body(BLOCK * 64 + THREAD, out + (BLOCK * 64 + THREAD) * width, in); }
// With one index for a whole block, the scalar unit does most of the work.
#define FOR_EACH_BLOCK(name, body, width, count) \
    KERNEL(name) { body##_body(BLOCK, out + BLOCK * width, in); }

#else

#define EXPECT(name) static void name(u64 *out, const u64 *in, u32 *lines, u32 wave)

struct check {
    const char *name;
    u32 grid[3], block[3], dynamic_shared;
    u32 outputs;
    void (*expect)(u64 *out, const u64 *in, u32 *lines, u32 wave);
};

#define CHECK(name, blocks, threads, outputs) {#name, {blocks, 1, 1}, {threads, 1, 1}, 0, outputs, name}

#define PUT(...) (*lines++ = __LINE__, *out++ = (__VA_ARGS__))
#define BODY(name) static void name##_body(u32 index, u64 *out, const u64 *in, u32 *lines)
#define FOR_EACH_THREAD(name, body, width, count) \
    EXPECT(name) { \
        for (u32 index = 0; index < count; index++) \
            body##_body(index, out + index * width, in, lines + index * width); \
    }
#define FOR_EACH_BLOCK FOR_EACH_THREAD

#endif
