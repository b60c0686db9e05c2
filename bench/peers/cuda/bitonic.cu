// The twin of bitonic.rs.
#define KEYS 512
extern "C" __global__ void bitonic(unsigned *keys) {
    __shared__ unsigned tile[KEYS];
    unsigned t = threadIdx.x, i = blockIdx.x * KEYS + t;
    tile[t] = keys[i];
    __syncthreads();
    for (unsigned size = 2; size <= KEYS; size *= 2)
        for (unsigned stride = size / 2; stride > 0; stride /= 2) {
            unsigned partner = t ^ stride;
            if (partner > t) {
                unsigned own = tile[t], other = tile[partner];
                if ((own > other) == ((t & size) == 0)) tile[t] = other, tile[partner] = own;
            }
            __syncthreads();
        }
    keys[i] = tile[t];
}
