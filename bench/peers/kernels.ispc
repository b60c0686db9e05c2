// The kernels of the set that need no barrier, in ISPC. Its `foreach` takes the place of the threads along x.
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
