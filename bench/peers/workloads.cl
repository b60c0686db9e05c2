// The workloads' kernels in OpenCL C. This text follows textbook.c, whose macros it uses. src/cpu has their arguments.

typedef struct { float x, y, z; } Point;
typedef struct { Point low; unsigned first; Point high; unsigned count; } Node;
typedef struct { Point centre; float radius; } Sphere;
#define VECTOR(point) (float3)((point).x, (point).y, (point).z)

static float next_random(unsigned *seed) {
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 8) / 16777216.f - .5f;
}

KERNEL bvh(int side, IN(Node) nodes, IN(Sphere) spheres, OUT(float) image) {
// A ray that bounces makes much of a rounding.
#pragma OPENCL FP_CONTRACT OFF
#define DOT(a, b) ((a).x * (b).x + (a).y * (b).y + (a).z * (b).z)
    int x = GLOBAL(x), y = GLOBAL(y);
    unsigned seed = y * side + x;
    float3 o = (float3)(.5f, .5f, -1.f), d = (float3)((float)x / side - .5f, (float)y / side - .5f, 1.2f);
    float light = 1, result = 0;
    for (int bounce = 0; bounce < 4; bounce++) {
        d *= 1 / sqrt(DOT(d, d));
        float3 inverse = 1 / d;
        unsigned stack[32];
        stack[0] = 0;
        int top = 1, hit = -1;
        float nearest = 1e30f;
        while (top > 0) {
            Node node = nodes[stack[--top]];
            float3 a = (VECTOR(node.low) - o) * inverse, b = (VECTOR(node.high) - o) * inverse;
            float3 near = min(a, b), far = max(a, b);
            if (max(max(near.x, near.y), max(near.z, 0.f)) > min(min(far.x, far.y), min(far.z, nearest))) continue;
            if (node.count == 0) {
                stack[top++] = node.first;
                stack[top++] = node.first + 1;
            }
            for (unsigned i = node.first; i < node.first + node.count; i++) {
                float3 oc = o - VECTOR(spheres[i].centre);
                float h = DOT(oc, d), disc = h * h - DOT(oc, oc) + spheres[i].radius * spheres[i].radius;
                if (disc > 0) {
                    float t = -h - sqrt(disc);
                    if (t > 1e-3f && t < nearest) nearest = t, hit = i;
                }
            }
        }
        if (hit < 0) {
            result = light * (.5f + .5f * d.y);
            break;
        }
        o += nearest * d;
        d = (o - VECTOR(spheres[hit].centre)) / spheres[hit].radius;
        d.x += next_random(&seed);
        d.y += next_random(&seed);
        d.z += next_random(&seed);
        light *= .7f;
    }
    image[y * side + x] = result;
}

KERNEL cg_spmv(int n, IN(int) starts, IN(int) columns, IN(double) values, IN(double) x, OUT(double) y) {
    int row = GLOBAL(x), end = starts[row + 1];
    double sum = 0;
    for (int at = starts[row]; at < end; at++) sum += values[at] * x[columns[at]];
    y[row] = sum;
}

#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
KERNEL_OF(256, 1) cg_dot(int n, IN(double) a, IN(double) b, volatile global ulong *total) {
    SHARED double parts[256];
    int t = THREAD(x);
    double sum = 0;
    for (int i = GLOBAL(x); i < n; i += get_global_size(0)) sum += a[i] * b[i];
    parts[t] = sum;
#pragma unroll
    for (int step = 128; step > 0; step /= 2) {
        BARRIER;
        if (t < step) parts[t] += parts[t + step];
    }
    if (t == 0) {
        ulong old;
        do old = *total; while (atom_cmpxchg(total, old, as_ulong(as_double(old) + parts[0])) != old);
    }
}

KERNEL cg_advance(int n, IN(double) rr, IN(double) pap, IN(double) p, IN(double) ap, OUT(double) both) {
    size_t i = get_global_id(0);
    both[i] += *rr / *pap * p[i];
    both[n + i] -= *rr / *pap * ap[i];
}

static int reversed(int i) {
    i = (i & 0x55) << 1 | (i >> 1 & 0x55);
    i = (i & 0x33) << 2 | (i >> 2 & 0x33);
    return (i & 0x0f) << 4 | i >> 4;
}

KERNEL_OF(256, 1) fft(IN(float2) twiddles, IN(float2) input, OUT(float2) output) {
    SHARED float2 s[512];
    int t = THREAD(x), base = BLOCK(x) * 512;
    s[2 * reversed(t)] = input[base + t];
    s[2 * reversed(t) + 1] = input[base + t + 256];
#pragma unroll
    for (int stage = 0; stage < 9; stage++) {
        BARRIER;
        int h = 1 << stage, k = t & (h - 1), i = (t - k) * 2 + k;
        float2 a = s[i], v = s[i + h], w = twiddles[k << (8 - stage)];
        float2 b = (float2)(v.x * w.x - v.y * w.y, v.x * w.y + v.y * w.x);
        s[i] = a + b;
        s[i + h] = a - b;
    }
    BARRIER;
    output[base + t] = s[t];
    output[base + t + 256] = s[t + 256];
}

#define KMEANS(name, point) KERNEL name(int n, int dims, int k, IN(float) points, IN(float) centres, OUT(unsigned) labels) { \
    int i = GLOBAL(x), label = 0; \
    float best = FLT_MAX; \
    for (int c = 0; c < k; c++) { \
        float sum = 0; \
        for (int d = 0; d < dims; d++) { \
            float x = points[point] - centres[c * dims + d]; \
            sum += x * x; \
        } \
        if (sum < best) best = sum, label = c; \
    } \
    labels[i] = label; \
}
KMEANS(kmeans, i * dims + d)
KMEANS(kmeans_soa, d * n + i)

#define STENCIL3D(name, own_y, own_z) KERNEL name(int nx, int ny, int nz, float c0, float c1, IN(float) u, OUT(float) out) { \
    int x = GLOBAL(x), y = own_y, z = own_z, i = (z * ny + y) * nx + x; \
    if (x >= 1 && x < nx - 1 && y >= 1 && y < ny - 1 && z >= 1 && z < nz - 1) \
        out[i] = c0 * u[i] + c1 * (u[i - 1] + u[i + 1] + u[i - nx] + u[i + nx] + u[i - nx * ny] + u[i + nx * ny]); \
}
STENCIL3D(stencil3d, GLOBAL(y) % ny, GLOBAL(y) / ny)
STENCIL3D(stencil3d_idx, GLOBAL(y), get_global_id(2))

constant int DX[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, DY[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};

KERNEL lattice_boltzmann(int nx, int ny, float omega, IN(float) from, OUT(float) to) {
    int x = GLOBAL(x), y = GLOBAL(y);
    int columns[3] = {x + 1 == nx ? 0 : x + 1, x, x == 0 ? nx - 1 : x - 1};
    int rows[3] = {y + 1 == ny ? 0 : y + 1, y, y == 0 ? ny - 1 : y - 1};
    float f[9], density = 0;
#pragma unroll
    for (int q = 0; q < 9; q++) density += f[q] = from[(q * ny + rows[DY[q] + 1]) * nx + columns[DX[q] + 1]];
    float ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / density;
    float uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / density;
    float rest = 1 - 1.5f * (ux * ux + uy * uy);
#pragma unroll
    for (int q = 0; q < 9; q++) {
        float weight = q == 0 ? 4.f / 9 : q < 5 ? 1.f / 9 : 1.f / 36, along = DX[q] * ux + DY[q] * uy;
        to[(q * ny + y) * nx + x] = f[q] + omega * (weight * density * (rest + 3 * along + 4.5f * along * along) - f[q]);
    }
}

KERNEL_OF(512, 1) bitonic(IN(unsigned) input, OUT(unsigned) keys) {
    SHARED unsigned tile[512];
    int t = THREAD(x);
    tile[t] = input[GLOBAL(x)];
    BARRIER;
    for (int size = 2; size <= 512; size *= 2)
        for (int stride = size / 2; stride > 0; stride /= 2) {
            int partner = t ^ stride;
            if (partner > t) {
                unsigned own = tile[t], other = tile[partner];
                if ((own > other) == ((t & size) == 0)) tile[t] = other, tile[partner] = own;
            }
            BARRIER;
        }
    keys[GLOBAL(x)] = tile[t];
}

KERNEL_OF(16, 16) convolution(int width, int height, IN(float) weights, IN(float) input, OUT(float) output) {
    SHARED float tile[20][20];
    int tx = THREAD(x), ty = THREAD(y);
    for (int row = ty; row < 20; row += 16)
        for (int column = tx; column < 20; column += 16) {
            int x = BLOCK(x) * 16 + column - 2, y = BLOCK(y) * 16 + row - 2;
            tile[row][column] = x >= 0 && x < width && y >= 0 && y < height ? input[y * width + x] : 0;
        }
    BARRIER;
    if (GLOBAL(x) < width && GLOBAL(y) < height) {
        float sum = 0;
#pragma unroll
        for (int tap = 0; tap < 25; tap++) sum += weights[tap] * tile[ty + tap / 5][tx + tap % 5];
        output[GLOBAL(y) * width + GLOBAL(x)] = sum;
    }
}

KERNEL gemv(int rows, int columns, IN(ushort) matrix, IN(float) x, OUT(float) y) {
    int row = GLOBAL(x);
    float sum = 0;
#pragma unroll 4
    for (int k = 0; k < columns; k++) sum += as_float((unsigned)matrix[row * columns + k] << 16) * x[k];
    y[row] = sum;
}

// A block takes the place of a warp, and shared memory that of its shuffles.
KERNEL_OF(32, 1) softmax(int rows, int columns, IN(float) x, OUT(float) y) {
    SHARED float maxima[32], totals[32];
    int row = BLOCK(x) * columns, lane = THREAD(x);
    float greatest = -FLT_MAX, total = 0;
    for (int column = lane; column < columns; column += 32) greatest = max(greatest, x[row + column]);
    maxima[lane] = greatest;
    BARRIER;
    for (int other = 0; other < 32; other++) greatest = max(greatest, maxima[other]);
    for (int column = lane; column < columns; column += 32) total += exp(x[row + column] - greatest);
    totals[lane] = total;
    BARRIER;
    total = 0;
    for (int other = 0; other < 32; other++) total += totals[other];
    float scale = 1 / total;
    for (int column = lane; column < columns; column += 32) y[row + column] = exp(x[row + column] - greatest) * scale;
}

typedef struct { float x, y, z; unsigned kind; } Atom;

KERNEL neighbours(int n, IN(Atom) atoms, IN(int) counts, IN(int) lists, IN(float) depths, OUT(Point) forces) {
    int i = GLOBAL(x);
    Atom own = atoms[i];
    Point force = {0, 0, 0};
    for (int k = 0; k < counts[i]; k++) {
        Atom other = atoms[lists[k * n + i]];
        float dx = own.x - other.x, dy = own.y - other.y, dz = own.z - other.z;
        float inverse = 1 / (dx * dx + dy * dy + dz * dz), sixth = inverse * inverse * inverse;
        float strength = depths[other.kind] * sixth * (sixth - .5f) * inverse;
        force.x += strength * dx, force.y += strength * dy, force.z += strength * dz;
    }
    forces[i] = force;
}

static float normal_below(float d) {
    float k = 1 / (1 + 0.2316419f * fabs(d));
    float polynomial = k * (0.31938154f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302745f))));
    float tail = 0.3989423f * exp(-0.5f * d * d) * polynomial;
    return d > 0 ? 1 - tail : tail;
}

// The output is the calls, and then the puts.
KERNEL black_scholes(int n, float rate, float volatility, IN(float) spots, IN(float) strikes, IN(float) years, OUT(float) out) {
    int i = GLOBAL(x);
    float spot = spots[i], strike = strikes[i], time = years[i], spread = volatility * sqrt(time);
    float d1 = (log(spot / strike) + (rate + 0.5f * volatility * volatility) * time) / spread;
    float n1 = normal_below(d1), n2 = normal_below(d1 - spread), discounted = strike * exp(-rate * time);
    out[i] = spot * n1 - discounted * n2;
    out[n + i] = discounted * (1 - n2) - spot * (1 - n1);
}

#define PIXEL(dx, dy) picture[clamp(y + (dy), 0, height - 1) * width + clamp(x + (dx), 0, width - 1)]

KERNEL sobel(int width, int height, IN(uchar) picture, OUT(uchar) edges) {
    int x = GLOBAL(x), y = GLOBAL(y);
    int across = PIXEL(1, -1) + 2 * PIXEL(1, 0) + PIXEL(1, 1) - PIXEL(-1, -1) - 2 * PIXEL(-1, 0) - PIXEL(-1, 1);
    int down = PIXEL(-1, 1) + 2 * PIXEL(0, 1) + PIXEL(1, 1) - PIXEL(-1, -1) - 2 * PIXEL(0, -1) - PIXEL(1, -1);
    edges[y * width + x] = min(abs(across) + abs(down), 255u);
}

KERNEL pathfinder(int columns, int row, IN(int) costs, IN(int) previous, OUT(int) next) {
    int x = GLOBAL(x), cheapest = previous[x];
    if (x > 0) cheapest = min(cheapest, previous[x - 1]);
    if (x + 1 < columns) cheapest = min(cheapest, previous[x + 1]);
    next[x] = cheapest + costs[row * columns + x];
}

KERNEL wave(int nx, int ny, float scale, IN(float) speed, IN(float) before, IN(float) now, OUT(float) next) {
    int x = GLOBAL(x), y = GLOBAL(y), i = y * nx + x;
    if (x < 2 || y < 2 || x >= nx - 2 || y >= ny - 2) return;
    float near = now[i - 1] + now[i + 1] + now[i - nx] + now[i + nx];
    float far = now[i - 2] + now[i + 2] + now[i - 2 * nx] + now[i + 2 * nx];
    float laplacian = 4.0f / 3 * near - 1.0f / 12 * far - 5 * now[i];
    next[i] = 2 * now[i] - before[i] + scale * speed[i] * speed[i] * laplacian;
}

// A tree in shared memory takes the place of the shuffles.
KERNEL_OF(256, 1) rms_norm(int columns, IN(float) x, IN(float) weights, OUT(float) y) {
    SHARED float sums[256];
    int row = BLOCK(y) * columns, t = THREAD(x);
    float squares = 0;
    for (int column = t; column < columns; column += 256) squares += x[row + column] * x[row + column];
    sums[t] = squares;
    BARRIER;
#pragma unroll
    for (int distance = 128; distance; distance /= 2) {
        if (t < distance) sums[t] += sums[t + distance];
        BARRIER;
    }
    float scale = 1 / sqrt(sums[0] / columns + 1e-5f);
    for (int column = t; column < columns; column += 256) y[row + column] = x[row + column] * scale * weights[column];
}

KERNEL binary_search(int entries, IN(unsigned) table, IN(unsigned) keys, OUT(unsigned) places) {
    unsigned key = keys[GLOBAL(x)];
    int low = 0, high = entries;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (table[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[GLOBAL(x)] = low;
}
