// The kernels of src/textbook.rs, in the C that CUDA and OpenCL have in common.
// One text serves both, so the results that PoCL computes vouch for what nvcc compiles.

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define KERNEL_OF(x, y) extern "C" __global__ void __launch_bounds__((x) * (y))
#define IN(type) const type *__restrict__
#define OUT(type) type *__restrict__
#define SHARED __shared__
#define BARRIER __syncthreads()
#define THREAD(axis) ((int)threadIdx.axis)
#define BLOCK(axis) ((int)blockIdx.axis)
#define GLOBAL(axis) ((int)(blockIdx.axis * blockDim.axis + threadIdx.axis))
#define UNROLL_IN_OPENCL(times)
#define atomic_add atomicAdd
#ifdef __HIP__
#define native_rsqrt __builtin_amdgcn_rsqf
#else
#define native_rsqrt(x) ({ float root; asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(root) : "f"(x)); root; })
#endif
#else
#define KERNEL kernel void
#define KERNEL_OF(x, y) kernel __attribute__((reqd_work_group_size(x, y, 1))) void
#define IN(type) global const type *restrict
#define OUT(type) global type *restrict
#define SHARED local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
// PoCL gains by a hint, which would hold nvcc back.
#define PRAGMA(text) _Pragma(#text)
#define UNROLL_IN_OPENCL(times) PRAGMA(unroll times)
#define AXIS_x 0
#define AXIS_y 1
#define THREAD(axis) ((int)get_local_id(AXIS_##axis))
#define BLOCK(axis) ((int)get_group_id(AXIS_##axis))
#define GLOBAL(axis) ((int)get_global_id(AXIS_##axis))
#endif

KERNEL saxpy(int n, float a, IN(float) x, OUT(float) y) {
    int i = GLOBAL(x);
    if (i < n) y[i] = fma(a, x[i], y[i]);
}

KERNEL gelu(int n, IN(float) x, OUT(float) y) {
    int i = GLOBAL(x);
    if (i < n) {
        float v = x[i];
        y[i] = v / (1.0f + exp(v * fma(v * v, -0.07135482f, -1.595769f)));
    }
}

KERNEL stencil(int height, int width, IN(float) input, OUT(float) output) {
    int x = GLOBAL(x), y = GLOBAL(y), at = y * width + x;
    if (x >= width || y >= height) return;
    if (y > 0 && y < height - 1 && x > 0 && x < width - 1)
        output[at] = 0.2f * (input[at] + input[at - 1] + input[at + 1] + input[at - width] + input[at + width]);
    else
        output[at] = input[at];
}

KERNEL mandelbrot(int height, int width, float step, OUT(unsigned) image) {
    int x = GLOBAL(x), y = GLOBAL(y);
    if (x >= width || y >= height) return;
    float cx = fma((float)x, step, -2.0f), cy = fma((float)y, step, -1.5f), re = 0, im = 0;
    unsigned steps = 0;
    while (steps < 256 && fma(re, re, im * im) <= 4.0f) {
        float next = fma(re, re, fma(im, -im, cx));
        im = fma(re + re, im, cy);
        re = next;
        steps++;
    }
    image[y * width + x] = steps;
}

KERNEL matmul(int n, IN(float) a, IN(float) b, OUT(float) c) {
    int column = GLOBAL(x), row = GLOBAL(y);
    if (column >= n || row >= n) return;
    float total = 0;
    UNROLL_IN_OPENCL(4)
    for (int k = 0; k < n; k++) total = fma(a[row * n + k], b[k * n + column], total);
    c[row * n + column] = total;
}

KERNEL spmv(int rows, IN(unsigned) starts, IN(unsigned) columns, IN(float) values, IN(float) x, OUT(float) y) {
    int row = GLOBAL(x);
    if (row >= rows) return;
    float total = 0;
    int end = starts[row + 1];
    UNROLL_IN_OPENCL(4)
    for (int at = starts[row]; at < end; at++) total = fma(values[at], x[columns[at]], total);
    y[row] = total;
}

KERNEL_OF(256, 1) block_sums(int n, IN(float) x, OUT(float) sums) {
    SHARED float tile[256];
    int t = THREAD(x), i = GLOBAL(x);
    tile[t] = i < n ? x[i] : 0;
#pragma unroll
    for (int step = 128; step > 0; step /= 2) {
        BARRIER;
        if (t < step) tile[t] += tile[t + step];
    }
    if (t == 0) sums[BLOCK(x)] = tile[0];
}

KERNEL_OF(256, 1) block_scan(int n, IN(float) x, OUT(float) sums) {
    SHARED float tile[256];
    int t = THREAD(x), i = GLOBAL(x);
    float total = i < n ? x[i] : 0;
#pragma unroll
    for (int step = 1; step < 256; step *= 2) {
        tile[t] = total;
        BARRIER;
        if (t >= step) total += tile[t - step];
        BARRIER;
    }
    if (i < n) sums[i] = total;
}

KERNEL_OF(32, 8) transpose(int n, IN(float) input, OUT(float) output) {
    SHARED float tile[32][33];
    int x = THREAD(x), y = THREAD(y);
#pragma unroll
    for (int step = 0; step < 32; step += 8)
        tile[y + step][x] = input[(BLOCK(y) * 32 + y + step) * n + BLOCK(x) * 32 + x];
    BARRIER;
#pragma unroll
    for (int step = 0; step < 32; step += 8)
        output[(BLOCK(x) * 32 + y + step) * n + BLOCK(y) * 32 + x] = tile[x][y + step];
}

KERNEL_OF(16, 16) tiled_matmul(int n, IN(float) a, IN(float) b, OUT(float) c) {
    SHARED float left[16][16], right[16][16];
    int x = THREAD(x), y = THREAD(y), column = GLOBAL(x), row = GLOBAL(y);
    float total = 0;
    for (int tile = 0; tile < n / 16; tile++) {
        left[y][x] = a[row * n + tile * 16 + x];
        right[y][x] = b[(tile * 16 + y) * n + column];
        BARRIER;
#pragma unroll
        for (int k = 0; k < 16; k++) total = fma(left[y][k], right[k][x], total);
        BARRIER;
    }
    c[row * n + column] = total;
}

KERNEL_OF(256, 1) histogram(int rounds, IN(unsigned) keys, OUT(unsigned) counts) {
    SHARED unsigned bins[256];
    int t = THREAD(x);
    bins[t] = 0;
    BARRIER;
    UNROLL_IN_OPENCL(4)
    for (int round = 0; round < rounds; round++)
        atomic_add(&bins[keys[(BLOCK(x) * rounds + round) * 256 + t] % 256], 1);
    BARRIER;
    atomic_add(&counts[t], bins[t]);
}

KERNEL_OF(256, 1) n_body(int n, IN(float4) bodies, OUT(float) potentials) {
    SHARED float4 tile[256];
    int t = THREAD(x);
    float4 own = bodies[GLOBAL(x)];
    float total = 0;
    for (int part = 0; part < n / 256; part++) {
        tile[t] = bodies[part * 256 + t];
        BARRIER;
        UNROLL_IN_OPENCL(8)
        for (int i = 0; i < 256; i++) {
            float4 other = tile[i];
            float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
            total = fma(other.w, native_rsqrt(fma(x, x, fma(y, y, fma(z, z, 0.01f)))), total);
        }
        BARRIER;
    }
    potentials[GLOBAL(x)] = total;
}
