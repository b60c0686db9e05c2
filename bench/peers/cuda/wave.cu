// The twin of wave.rs.
extern "C" __global__ void wave(int nx, int ny, float scale, const float *__restrict__ speed, const float *__restrict__ before,
                                const float *__restrict__ now, float *__restrict__ next) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < 2 || y < 2 || x >= nx - 2 || y >= ny - 2) return;
    int i = y * nx + x;
    float near = now[i - 1] + now[i + 1] + now[i - nx] + now[i + nx];
    float far = now[i - 2] + now[i + 2] + now[i - 2 * nx] + now[i + 2 * nx];
    float laplacian = 4.0f / 3 * near - 1.0f / 12 * far - 5 * now[i];
    next[i] = 2 * now[i] - before[i] + scale * speed[i] * speed[i] * laplacian;
}
