// CUB's sum, scan and sort, as a program calls them. Each gives zero if it has succeeded.

#include "runtime.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

template <class Algorithm>
static int with_scratch(Algorithm run) {
    size_t bytes = 0;
    if (cudaError_t error = run(nullptr, bytes)) {
        return error;
    }
    runtime::Scratch scratch(bytes);
    return run(scratch.get(), bytes);
}

extern "C" int sum(const float *input, float *total, int len) {
    return with_scratch([=](void *scratch, size_t &bytes) {
        return cub::DeviceReduce::Sum(scratch, bytes, input, total, len);
    });
}

extern "C" int inclusive_scan(const unsigned *input, unsigned *output, int len) {
    return with_scratch([=](void *scratch, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, input, output, len);
    });
}

extern "C" int sort(const unsigned *input, unsigned *output, int len) {
    return with_scratch([=](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, input, output, len);
    });
}
