// The twin of sobel.rs.
extern "C" __global__ void sobel(int width, int height, const unsigned char *__restrict__ picture, unsigned char *__restrict__ edges) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    auto at = [&](int dx, int dy) -> int { return picture[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)]; };
    int across = at(1, -1) + 2 * at(1, 0) + at(1, 1) - at(-1, -1) - 2 * at(-1, 0) - at(-1, 1);
    int down = at(-1, 1) + 2 * at(0, 1) + at(1, 1) - at(-1, -1) - 2 * at(0, -1) - at(1, -1);
    edges[y * width + x] = min(abs(across) + abs(down), 255);
}
