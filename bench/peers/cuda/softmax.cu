// The twin of softmax.rs.
extern "C" __global__ void softmax(int rows, int columns, const float *__restrict__ x, float *__restrict__ y) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / WARP, lane = threadIdx.x % WARP;
    if (row >= rows) return;
    float greatest = -3.4e38f, total = 0;
    for (int column = lane; column < columns; column += WARP) greatest = fmaxf(greatest, x[row * columns + column]);
    for (int d = WARP / 2; d; d /= 2) greatest = fmaxf(greatest, __shfl_xor_sync(~0u, greatest, d));
    for (int column = lane; column < columns; column += WARP) total += expf(x[row * columns + column] - greatest);
    for (int d = WARP / 2; d; d /= 2) total += __shfl_xor_sync(~0u, total, d);
    float scale = 1 / total;
    for (int column = lane; column < columns; column += WARP) y[row * columns + column] = expf(x[row * columns + column] - greatest) * scale;
}
