// The twin of lattice_boltzmann.rs.
extern "C" __global__ void lattice_boltzmann(int nx, int ny, float omega, const float *__restrict__ from, float *__restrict__ to) {
    const int DX[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, DY[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    const float WEIGHTS[9] = {4.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 9, 1.f / 36, 1.f / 36, 1.f / 36, 1.f / 36};
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= nx || y >= ny) return;
    int columns[3] = {x + 1 == nx ? 0 : x + 1, x, x == 0 ? nx - 1 : x - 1};
    int rows[3] = {y + 1 == ny ? 0 : y + 1, y, y == 0 ? ny - 1 : y - 1};
    float f[9], density = 0;
    for (int q = 0; q < 9; q++) density += f[q] = from[(q * ny + rows[DY[q] + 1]) * nx + columns[DX[q] + 1]];
    float ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / density;
    float uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / density;
    float rest = 1 - 1.5f * (ux * ux + uy * uy);
    for (int q = 0; q < 9; q++) {
        float along = DX[q] * ux + DY[q] * uy;
        to[(q * ny + y) * nx + x] = f[q] + omega * (WEIGHTS[q] * density * (rest + 3 * along + 4.5f * along * along) - f[q]);
    }
}
