// The kernels of the set that need no barrier on a CPU, in ISPC. Its `foreach` takes the place of the threads along x.
// Each does the rows `first..end`, or those elements if it has one row. src/cpu has their arguments.

#define PEER(name, type) export void name(uniform const unsigned int values[], const void *uniform inputs[], \
    uniform type out[], uniform int first, uniform int end)
#define INT(name, at) uniform int name = values[at]
#define FLOAT(name, at) uniform float name = floatbits(values[at])
#define INPUT(type, name, at) const uniform type *uniform name = (const uniform type *uniform)inputs[at]
#define EACH_ROW(name) for (uniform int name = first; name < end; name++)

PEER(saxpy, float) {
    FLOAT(a, 1); INPUT(float, x, 0);
    foreach (i = first ... end) out[i] += a * x[i];
}

PEER(gelu, float) {
    INPUT(float, x, 0);
    foreach (i = first ... end) {
        float v = x[i];
        out[i] = v / (1.0f + exp(v * (v * v * -0.07135482f - 1.595769f)));
    }
}

PEER(stencil, float) {
    INT(height, 0); INT(width, 1); INPUT(float, input, 0);
    EACH_ROW(y) {
        uniform int row = y * width;
        if (y == 0 || y == height - 1) {
            foreach (x = 0 ... width) out[row + x] = input[row + x];
            continue;
        }
        out[row] = input[row];
        out[row + width - 1] = input[row + width - 1];
        foreach (at = row + 1 ... row + width - 1)
            out[at] = 0.2f * (input[at] + input[at - 1] + input[at + 1] + input[at - width] + input[at + width]);
    }
}

PEER(mandelbrot, int) {
    INT(width, 1); FLOAT(step, 2);
    EACH_ROW(y) foreach (x = 0 ... width) {
        float cx = x * step - 2.0f, cy = y * step - 1.5f, re = 0, im = 0;
        int steps = 0;
        for (; steps < 256; steps++) {
            if (re * re + im * im > 4.0f) break;
            unmasked {
                float next = re * re - im * im + cx;
                im = (re + re) * im + cy;
                re = next;
            }
        }
        out[y * width + x] = steps;
    }
}

PEER(matmul, float) {
    INT(n, 0); INPUT(float, a, 0); INPUT(float, b, 1);
    EACH_ROW(row) foreach (column = 0 ... n) {
        float total = 0;
        for (uniform int k = 0; k < n; k++) total += a[row * n + k] * b[k * n + column];
        out[row * n + column] = total;
    }
}

PEER(spmv, float) {
    INPUT(int, starts, 0); INPUT(int, columns, 1); INPUT(float, entries, 2); INPUT(float, x, 3);
    foreach (row = first ... end) {
        float total = 0;
        int last = starts[row + 1];
        for (int at = starts[row]; at < last; at++) total += entries[at] * x[columns[at]];
        out[row] = total;
    }
}

PEER(n_body, float) {
    INT(n, 0); INPUT(float, bodies, 0);
    foreach (i = first ... end) {
        float own_x = bodies[4 * i], own_y = bodies[4 * i + 1], own_z = bodies[4 * i + 2], total = 0;
        for (uniform int j = 0; j < n; j++) {
            float x = bodies[4 * j] - own_x, y = bodies[4 * j + 1] - own_y, z = bodies[4 * j + 2] - own_z;
            total += bodies[4 * j + 3] * rsqrt(x * x + y * y + z * z + 0.01f);
        }
        out[i] = total;
    }
}

PEER(cg_advance, double) {
    INT(n, 0); INPUT(double, rr, 0); INPUT(double, pap, 1); INPUT(double, p, 2); INPUT(double, ap, 3);
    uniform double step = *rr / *pap;
    foreach (i = first ... end) {
        out[i] += step * p[i];
        out[n + i] -= step * ap[i];
    }
}

#define KMEANS(name, point) PEER(name, int) { \
    INT(n, 0); INT(dims, 1); INT(k, 2); INPUT(float, points, 0); INPUT(float, centres, 1); \
    foreach (i = first ... end) { \
        float best = 3.4e38f; \
        int label = 0; \
        for (uniform int c = 0; c < k; c++) { \
            float sum = 0; \
            for (uniform int d = 0; d < dims; d++) { \
                float x = points[point] - centres[c * dims + d]; \
                sum += x * x; \
            } \
            if (sum < best) { best = sum; label = c; } \
        } \
        out[i] = label; \
    } \
}
KMEANS(kmeans, i * dims + d)
KMEANS(kmeans_soa, d * n + i)

#define STENCIL3D(name) PEER(name, float) { \
    INT(nx, 0); INT(ny, 1); INT(nz, 2); FLOAT(c0, 3); FLOAT(c1, 4); INPUT(float, u, 0); \
    EACH_ROW(row) { \
        uniform int y = row % ny, z = row / ny; \
        if (y == 0 || y == ny - 1 || z == 0 || z == nz - 1) continue; \
        foreach (i = row * nx + 1 ... (row + 1) * nx - 1) \
            out[i] = c0 * u[i] + c1 * (u[i - 1] + u[i + 1] + u[i - nx] + u[i + nx] + u[i - nx * ny] + u[i + nx * ny]); \
    } \
}
STENCIL3D(stencil3d)
STENCIL3D(stencil3d_idx)

PEER(lattice_boltzmann, float) {
    static const uniform int DX[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, DY[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    INT(nx, 0); INT(ny, 1); FLOAT(omega, 2); INPUT(float, from, 0);
    EACH_ROW(y) foreach (x = 0 ... nx) {
        uniform int rows[3] = {y + 1 == ny ? 0 : y + 1, y, y == 0 ? ny - 1 : y - 1};
        int columns[3] = {x + 1 == nx ? 0 : x + 1, x, x == 0 ? nx - 1 : x - 1};
        float f[9], density = 0;
        if (all(x > 0 && x < nx - 1)) {
#pragma unroll
            for (uniform int q = 0; q < 9; q++) f[q] = from[(q * ny + rows[DY[q] + 1]) * nx - DX[q] + x];
        } else {
#pragma unroll
            for (uniform int q = 0; q < 9; q++) f[q] = from[(q * ny + rows[DY[q] + 1]) * nx + columns[DX[q] + 1]];
        }
        for (uniform int q = 0; q < 9; q++) density += f[q];
        float ux = (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) / density;
        float uy = (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) / density;
        float rest = 1 - 1.5f * (ux * ux + uy * uy);
#pragma unroll
        for (uniform int q = 0; q < 9; q++) {
            uniform float weight = q == 0 ? 4.0f / 9 : q < 5 ? 1.0f / 9 : 1.0f / 36;
            float along = DX[q] * ux + DY[q] * uy;
            out[(q * ny + y) * nx + x] = f[q] + omega * (weight * density * (rest + 3 * along + 4.5f * along * along) - f[q]);
        }
    }
}

PEER(gemv, float) {
    INT(columns, 1); INPUT(unsigned int16, matrix, 0); INPUT(float, x, 1);
    foreach (row = first ... end) {
        float sum = 0;
        for (uniform int k = 0; k < columns; k++) sum += floatbits((unsigned int)matrix[row * columns + k] << 16) * x[k];
        out[row] = sum;
    }
}

struct Atom { float x, y, z; int kind; };

PEER(neighbours, float) {
    INT(n, 0); INPUT(Atom, atoms, 0); INPUT(int, counts, 1); INPUT(int, lists, 2); INPUT(float, depths, 3);
    foreach (i = first ... end) {
        Atom own = atoms[i];
        float fx = 0, fy = 0, fz = 0;
        int count = counts[i];
        for (uniform int k = 0; any(k < count); k++) if (k < count) {
            Atom other = atoms[lists[k * n + i]];
            float dx = own.x - other.x, dy = own.y - other.y, dz = own.z - other.z;
            float inverse = 1 / (dx * dx + dy * dy + dz * dz);
            float sixth = inverse * inverse * inverse;
            float strength = depths[other.kind] * sixth * (sixth - 0.5f) * inverse;
            fx += strength * dx; fy += strength * dy; fz += strength * dz;
        }
        out[3 * i] = fx; out[3 * i + 1] = fy; out[3 * i + 2] = fz;
    }
}

static inline float normal_below(float d) {
    float k = 1 / (1 + 0.2316419f * abs(d));
    float polynomial = k * (0.31938154f + k * (-0.35656378f + k * (1.7814779f + k * (-1.821256f + k * 1.3302745f))));
    float tail = 0.3989423f * exp(-0.5f * d * d) * polynomial;
    return d > 0 ? 1 - tail : tail;
}

PEER(black_scholes, float) {
    INT(n, 0); FLOAT(rate, 1); FLOAT(volatility, 2); INPUT(float, spots, 0); INPUT(float, strikes, 1); INPUT(float, years, 2);
    foreach (i = first ... end) {
        float spot = spots[i], strike = strikes[i], time = years[i];
        float spread = volatility * sqrt(time);
        float d1 = (log(spot / strike) + (rate + 0.5f * volatility * volatility) * time) / spread;
        float n1 = normal_below(d1), n2 = normal_below(d1 - spread), discounted = strike * exp(-rate * time);
        out[i] = spot * n1 - discounted * n2;
        out[n + i] = discounted * (1 - n2) - spot * (1 - n1);
    }
}

// A clamped column would be a gather, so the first and last are done apart.
#define SOBEL(type, left, x, right) { \
    type nw = picture[above + left], north = picture[above + x], ne = picture[above + right]; \
    type west = picture[here + left], east = picture[here + right]; \
    type sw = picture[below + left], south = picture[below + x], se = picture[below + right]; \
    out[here + x] = min(abs(ne + 2 * east + se - nw - 2 * west - sw) + abs(sw + 2 * south + se - nw - 2 * north - ne), 255); \
}

PEER(sobel, unsigned int8) {
    INT(width, 0); INT(height, 1); INPUT(unsigned int8, picture, 0);
    EACH_ROW(y) {
        uniform int above = max(y - 1, 0) * width, here = y * width, below = min(y + 1, height - 1) * width;
        SOBEL(uniform int, 0, 0, 1);
        foreach (x = 1 ... width - 1) SOBEL(int, x - 1, x, x + 1);
        SOBEL(uniform int, width - 2, width - 1, width - 1);
    }
}

PEER(pathfinder, int) {
    INT(columns, 0); INT(row, 1); INPUT(int, costs, 0); INPUT(int, previous, 1);
    foreach (x = first ... end) {
        int cheapest = previous[x];
        if (x > 0) cheapest = min(cheapest, previous[x - 1]);
        if (x + 1 < columns) cheapest = min(cheapest, previous[x + 1]);
        out[x] = cheapest + costs[row * columns + x];
    }
}

PEER(wave, float) {
    INT(nx, 0); INT(ny, 1); FLOAT(scale, 2); INPUT(float, speed, 0); INPUT(float, before, 1); INPUT(float, now, 2);
    EACH_ROW(y) {
        if (y < 2 || y >= ny - 2) continue;
        foreach (i = y * nx + 2 ... (y + 1) * nx - 2) {
            float near = now[i - 1] + now[i + 1] + now[i - nx] + now[i + nx];
            float far = now[i - 2] + now[i + 2] + now[i - 2 * nx] + now[i + 2 * nx];
            float laplacian = 4.0f / 3 * near - 1.0f / 12 * far - 5 * now[i];
            out[i] = 2 * now[i] - before[i] + scale * speed[i] * speed[i] * laplacian;
        }
    }
}

PEER(rms_norm, float) {
    INT(columns, 0); INPUT(float, x, 0); INPUT(float, weights, 1);
    EACH_ROW(y) {
        uniform int row = y * columns;
        float squares = 0;
        foreach (column = 0 ... columns) squares += x[row + column] * x[row + column];
        uniform float scale = 1 / sqrt(reduce_add(squares) / columns + 1e-5f);
        foreach (column = 0 ... columns) out[row + column] = x[row + column] * scale * weights[column];
    }
}

PEER(binary_search, int) {
    INT(entries, 0); INPUT(unsigned int, table, 0); INPUT(unsigned int, keys, 1);
    foreach (i = first ... end) {
        unsigned int key = keys[i];
        int low = 0, high = entries;
        while (low < high) {
            int middle = low + (high - low) / 2;
            if (table[middle] < key) low = middle + 1;
            else high = middle;
        }
        out[i] = low;
    }
}
