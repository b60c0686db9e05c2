// The twins of src/matrix.rs, with gfx942's own instruction. Lane l has four of line l % 16's elements of each factor.
typedef _Float16 half4 __attribute__((ext_vector_type(4)));
typedef _Float16 half8 __attribute__((ext_vector_type(8)));
typedef float sums4 __attribute__((ext_vector_type(4)));

// With b first, a lane gets four neighbours in a row of the product.
#define MULTIPLY_ADD(a, b, sums) __builtin_amdgcn_mfma_f32_16x16x16f16(b, a, sums, 0, 0, 0)

extern "C" __global__ void __launch_bounds__(256)
matrix_direct(int n, const _Float16 *__restrict__ a, const _Float16 *__restrict__ b, float *__restrict__ c) {
    int line = threadIdx.x % 16, part = threadIdx.x % 64 / 16 * 4;
    int row = blockIdx.y * 16 + line, column = (blockIdx.x * 4 + threadIdx.x / 64) * 16;
    sums4 sums = {};
    for (int k = 0; k < n; k += 16)
        sums = MULTIPLY_ADD(*(const half4 *)&a[row * n + k + part], *(const half4 *)&b[(column + line) * n + k + part], sums);
    *(sums4 *)&c[row * n + column + part] = sums;
}

extern "C" __global__ void __launch_bounds__(256)
matrix_tiled(int n, const half8 *__restrict__ a, const half8 *__restrict__ b, float *__restrict__ c) {
    __shared__ half8 a_tile[128 * 5], b_tile[64 * 5];
    int t = threadIdx.x, line = t % 16, part = t % 64 / 16 * 4, own = t / 64 * 32;
    int top = blockIdx.y * 128, left = blockIdx.x * 64, width = n / 8;
    sums4 sums[2][4] = {};
    for (int step = 0; step < n / 32; step++) {
        for (int row = t / 4, pass = 0; pass < 2; pass++, row += 64)
            a_tile[row * 5 + t % 4] = a[(top + row) * width + step * 4 + t % 4];
        b_tile[t / 4 * 5 + t % 4] = b[(left + t / 4) * width + step * 4 + t % 4];
        __syncthreads();
        for (int k = 0; k < 32; k += 16) {
            half4 x[2], y[4];
            for (int i = 0; i < 2; i++) x[i] = *(half4 *)((_Float16 *)a_tile + (own + 16 * i + line) * 40 + k + part);
            for (int j = 0; j < 4; j++) y[j] = *(half4 *)((_Float16 *)b_tile + (16 * j + line) * 40 + k + part);
            for (int j = 0; j < 4; j++)
                for (int i = 0; i < 2; i++) sums[i][j] = MULTIPLY_ADD(x[i], y[j], sums[i][j]);
        }
        __syncthreads();
    }
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++) *(sums4 *)&c[(top + own + 16 * i + line) * n + left + 16 * j + part] = sums[i][j];
}
