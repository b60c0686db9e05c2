// The twin of neighbours.rs. The struct has no more alignment than Rust's.
struct Atom { float x, y, z; unsigned kind; };
extern "C" __global__ void neighbours(int n, const Atom *__restrict__ atoms, const int *__restrict__ counts, const int *__restrict__ lists, const float *__restrict__ depths, float3 *__restrict__ forces) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Atom own = atoms[i];
    float fx = 0, fy = 0, fz = 0;
    for (int k = 0; k < counts[i]; k++) {
        Atom other = atoms[lists[k * n + i]];
        float dx = own.x - other.x, dy = own.y - other.y, dz = own.z - other.z;
        float inverse = 1 / (dx * dx + dy * dy + dz * dz), sixth = inverse * inverse * inverse;
        float strength = depths[other.kind] * sixth * (sixth - .5f) * inverse;
        fx += strength * dx, fy += strength * dy, fz += strength * dz;
    }
    forces[i] = make_float3(fx, fy, fz);
}
