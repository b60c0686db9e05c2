// The twin of binary_search.rs.
extern "C" __global__ void binary_search(int n, int entries, const unsigned *__restrict__ table, const unsigned *__restrict__ keys, unsigned *__restrict__ places) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned key = keys[i];
    int low = 0, high = entries;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (table[middle] < key) low = middle + 1;
        else high = middle;
    }
    places[i] = low;
}
