// The twins of cg.rs.
extern "C" __global__ void spmv(int n, const int *__restrict__ starts, const int *__restrict__ columns, const double *__restrict__ values, const double *__restrict__ x, double *__restrict__ y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    double sum = 0;
    for (int e = starts[row]; e < starts[row + 1]; e++) sum += values[e] * x[columns[e]];
    y[row] = sum;
}
extern "C" __global__ void dot(int n, const double *__restrict__ a, const double *__restrict__ b, double *total) {
    __shared__ double parts[256 / WARP];
    double sum = 0;
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) sum += a[i] * b[i];
    for (int d = WARP / 2; d; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
    if (threadIdx.x % WARP == 0) parts[threadIdx.x / WARP] = sum;
    __syncthreads();
    if (threadIdx.x == 0) { for (int w = 1; w < 256 / WARP; w++) sum += parts[w]; atomicAdd(total, sum); }
}
extern "C" __global__ void advance(int n, const double *__restrict__ rr, const double *__restrict__ pap, const double *__restrict__ p, const double *__restrict__ ap, double *__restrict__ x, double *__restrict__ r) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    x[i] += *rr / *pap * p[i];
    r[i] -= *rr / *pap * ap[i];
}
