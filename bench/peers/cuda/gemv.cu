// The twin of gemv.rs. A bf16 is the upper half of a float.
extern "C" __global__ void gemv(int rows, int columns, const unsigned short *__restrict__ matrix, const float *__restrict__ x, float *__restrict__ y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    float sum = 0;
    for (int k = 0; k < columns; k++) sum += __uint_as_float((unsigned)matrix[row * columns + k] << 16) * x[k];
    y[row] = sum;
}
