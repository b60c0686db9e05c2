// The twin of convolution.rs.
#define TILE 16
#define RADIUS 2
#define TAPS (2 * RADIUS + 1)
#define SIDE (TILE + 2 * RADIUS)
extern "C" __global__ void convolution(int width, int height, const float *__restrict__ weights, const float *__restrict__ input, float *__restrict__ output) {
    __shared__ float tile[SIDE][SIDE];
    int tx = threadIdx.x, ty = threadIdx.y;
    for (int row = ty; row < SIDE; row += TILE)
        for (int column = tx; column < SIDE; column += TILE) {
            int x = blockIdx.x * TILE + column - RADIUS, y = blockIdx.y * TILE + row - RADIUS;
            tile[row][column] = x >= 0 && x < width && y >= 0 && y < height ? input[y * width + x] : 0;
        }
    __syncthreads();
    int x = blockIdx.x * TILE + tx, y = blockIdx.y * TILE + ty;
    if (x < width && y < height) {
        float sum = 0;
        for (int dy = 0; dy < TAPS; dy++)
            for (int dx = 0; dx < TAPS; dx++) sum += weights[dy * TAPS + dx] * tile[ty + dy][tx + dx];
        output[y * width + x] = sum;
    }
}
