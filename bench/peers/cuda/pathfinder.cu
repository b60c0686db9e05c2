// The twin of pathfinder.rs.
extern "C" __global__ void pathfinder(int columns, int row, const int *__restrict__ costs, const int *__restrict__ previous, int *__restrict__ next) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    if (x >= columns) return;
    int cheapest = previous[x];
    if (x > 0) cheapest = min(cheapest, previous[x - 1]);
    if (x + 1 < columns) cheapest = min(cheapest, previous[x + 1]);
    next[x] = cheapest + costs[row * columns + x];
}
