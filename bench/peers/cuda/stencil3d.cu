// The twins of stencil3d.rs.
extern "C" __global__ void stencil3d(int nx, int ny, int nz, float c0, float c1, const float *__restrict__ u, float *__restrict__ out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x >= 1 && x < nx - 1 && y >= 1 && y < ny - 1 && z >= 1 && z < nz - 1) {
        int i = (z * ny + y) * nx + x;
        out[i] = c0 * u[i] + c1 * (u[i - 1] + u[i + 1] + u[i - nx] + u[i + nx] + u[i - nx * ny] + u[i + nx * ny]);
    }
}
extern "C" __global__ void stencil3d_rows(int nx, int ny, int nz, float c0, float c1, const float *__restrict__ u, float *__restrict__ out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    int y = row % ny, z = row / ny;
    if (x >= 1 && x < nx - 1 && y >= 1 && y < ny - 1 && z >= 1 && z < nz - 1) {
        int i = row * nx + x;
        out[i] = c0 * u[i] + c1 * (u[i - 1] + u[i + 1] + u[i - nx] + u[i + nx] + u[i - nx * ny] + u[i + nx * ny]);
    }
}
