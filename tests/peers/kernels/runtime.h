// As much of the CUDA runtime as CUB and CUTLASS call, over the driver API. NVIDIA's own needs the driver's private
// tables, which the emulator lacks. With this their host code runs unchanged, and picks its own kernels and grids.

#include <cuda.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <cstring>
#include <map>
#include <vector>

namespace runtime {

inline void *driver_symbol(const char *name) {
    static void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return dlsym(driver, name);
}

// cuda.h renames some functions, so the name is expanded before it is quoted.
#define QUOTED(name) #name
#define DRIVER(name, ...) \
    static_cast<cudaError_t>(reinterpret_cast<decltype(&name)>(runtime::driver_symbol(QUOTED(name)))(__VA_ARGS__))

struct Configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};

struct State {
    // Within the fat binary, which is not compressed.
    const char *ptx;
    CUmodule module;
    // By the address of a kernel's stub.
    std::map<const void *, const char *> names;
    Configuration configuration;
    cudaError_t launch_error;
};

inline State &state() {
    static State state;
    return state;
}

inline CUfunction function(const void *stub) {
    CUfunction function = nullptr;
    if (state().module || DRIVER(cuModuleLoadData, &state().module, state().ptx) == cudaSuccess) {
        DRIVER(cuModuleGetFunction, &function, state().module, state().names.at(stub));
    }
    return function;
}

// Memory for the length of one call.
struct Scratch {
    CUdeviceptr address = 0;
    explicit Scratch(size_t bytes) { DRIVER(cuMemAlloc, &address, bytes + 1); }
    ~Scratch() {
        DRIVER(cuCtxSynchronize);
        DRIVER(cuMemFree, address);
    }
    void *get() const { return reinterpret_cast<void *>(address); }
};

}  // namespace runtime

#ifndef __CUDA_ARCH__
extern "C" {

void **__cudaRegisterFatBinary(void *wrapper) {
    const char *binary = static_cast<const char **>(wrapper)[1];
    size_t size = reinterpret_cast<const size_t *>(binary)[1];
    runtime::state().ptx = static_cast<const char *>(memmem(binary, size, ".version", strlen(".version")));
    return static_cast<void **>(wrapper);
}

void __cudaRegisterFunction(void **, const char *stub, char *, const char *name, int, uint3 *, uint3 *, dim3 *, dim3 *,
                            int *) {
    runtime::state().names[stub] = name;
}

void __cudaRegisterVar(void **, char *, char *, const char *, int, size_t, int, int) {}
void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
char __cudaInitModule(void **) { return 1; }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    runtime::state().configuration = {grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void *stream) {
    const runtime::Configuration &pushed = runtime::state().configuration;
    *grid = pushed.grid;
    *block = pushed.block;
    *shared = pushed.shared;
    *static_cast<cudaStream_t *>(stream) = pushed.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *stub) {
    *kernel = static_cast<cudaKernel_t>(const_cast<void *>(stub));
    return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *stub, void **arguments) {
    // The two APIs lay out their attributes alike.
    CUlaunchConfig same = {config->gridDim.x,  config->gridDim.y,  config->gridDim.z,
                           config->blockDim.x, config->blockDim.y, config->blockDim.z,
                           static_cast<unsigned>(config->dynamicSmemBytes),
                           config->stream,     reinterpret_cast<CUlaunchAttribute *>(config->attrs),
                           config->numAttrs};
    return runtime::state().launch_error = DRIVER(cuLaunchKernelEx, &same, runtime::function(stub), arguments, nullptr);
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared,
                               cudaStream_t stream) {
    cudaLaunchConfig_t config = {grid, block, shared, stream, nullptr, 0};
    return cudaLaunchKernelExC(&config, kernel, arguments);
}

cudaError_t cudaPeekAtLastError() { return runtime::state().launch_error; }
cudaError_t cudaGetLastError() { return cudaPeekAtLastError(); }
const char *cudaGetErrorString(cudaError_t) { return "a call of the driver failed"; }
cudaError_t cudaGetDevice(int *device) { return DRIVER(cuCtxGetDevice, device); }
cudaError_t cudaGetDeviceCount(int *count) { return DRIVER(cuDeviceGetCount, count); }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }

cudaError_t cudaDeviceGetAttribute(int *value, cudaDeviceAttr attribute, int device) {
    return DRIVER(cuDeviceGetAttribute, value, static_cast<CUdevice_attribute>(attribute), device);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, const void *stub) {
    *attributes = {};
    return DRIVER(cuFuncGetAttribute, &attributes->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, runtime::function(stub));
}

cudaError_t cudaFuncSetAttribute(const void *stub, cudaFuncAttribute attribute, int value) {
    return DRIVER(cuFuncSetAttribute, runtime::function(stub), static_cast<CUfunction_attribute>(attribute), value);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *stub, int threads,
                                                                   size_t shared, unsigned) {
    return DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, blocks, runtime::function(stub), threads, shared);
}

cudaError_t cudaMemsetAsync(void *address, int value, size_t bytes, cudaStream_t stream) {
    return DRIVER(cuMemsetD8Async, reinterpret_cast<CUdeviceptr>(address), value, bytes, stream);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, cudaMemcpyKind, cudaStream_t stream) {
    return DRIVER(cuMemcpyAsync, reinterpret_cast<CUdeviceptr>(to), reinterpret_cast<CUdeviceptr>(from), bytes, stream);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult *status) {
    *function = runtime::driver_symbol(name);
    *status = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}
}
#endif
