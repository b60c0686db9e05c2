// The twin of rms_norm.rs.
extern "C" __global__ void __launch_bounds__(256) rms_norm(int columns, const float *__restrict__ x, const float *__restrict__ weights, float *__restrict__ y) {
    __shared__ float of_warps[256 / WARP];
    int row = blockIdx.x * columns, t = threadIdx.x;
    float squares = 0, total = 0;
    for (int column = t; column < columns; column += 256) squares += x[row + column] * x[row + column];
    for (int d = WARP / 2; d; d /= 2) squares += __shfl_xor_sync(~0u, squares, d);
    if (t % WARP == 0) of_warps[t / WARP] = squares;
    __syncthreads();
    for (int warp = 0; warp < 256 / WARP; warp++) total += of_warps[warp];
    float scale = 1 / sqrtf(total / columns + 1e-5f);
    for (int column = t; column < columns; column += 256) y[row + column] = x[row + column] * scale * weights[column];
}
