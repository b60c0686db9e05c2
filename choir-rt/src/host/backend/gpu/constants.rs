//! The drivers' numbers, each with its names in `cuda.h` and `hip_runtime_api.h`. `tests/bindings` checks them.

macro_rules! constants {
    ($($(#[$doc:meta])* $name:ident: $kind:ty = $value:expr, $cuda:literal | $hip:literal;)*) => {
        $($(#[$doc])* pub const $name: $kind = $value;)*
    };
}

/// A device attribute's number in CUDA and in HIP.
pub type Attribute = (i32, i32);

constants! {
    OUT_OF_MEMORY: i32 = 2, "CUDA_ERROR_OUT_OF_MEMORY" | "hipErrorOutOfMemory";
    NOT_READY: i32 = 600, "CUDA_ERROR_NOT_READY" | "hipErrorNotReady";
    CUDA_CRASHES: [i32; 8] = [700, 710, 714, 715, 716, 717, 718, 719],
        "CUDA_ERROR_ILLEGAL_ADDRESS CUDA_ERROR_ASSERT CUDA_ERROR_HARDWARE_STACK_ERROR CUDA_ERROR_ILLEGAL_INSTRUCTION
        CUDA_ERROR_MISALIGNED_ADDRESS CUDA_ERROR_INVALID_ADDRESS_SPACE CUDA_ERROR_INVALID_PC CUDA_ERROR_LAUNCH_FAILED" | "";

    MAX_THREADS_PER_BLOCK: Attribute = (1, 56),
        "CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK" | "hipDeviceAttributeMaxThreadsPerBlock";
    MAX_BLOCK_X: Attribute = (2, 26), "CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X" | "hipDeviceAttributeMaxBlockDimX";
    MAX_BLOCK_Y: Attribute = (3, 27), "CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y" | "hipDeviceAttributeMaxBlockDimY";
    MAX_BLOCK_Z: Attribute = (4, 28), "CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z" | "hipDeviceAttributeMaxBlockDimZ";
    MAX_GRID_X: Attribute = (5, 29), "CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X" | "hipDeviceAttributeMaxGridDimX";
    MAX_GRID_Y: Attribute = (6, 30), "CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y" | "hipDeviceAttributeMaxGridDimY";
    MAX_GRID_Z: Attribute = (7, 31), "CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z" | "hipDeviceAttributeMaxGridDimZ";
    WARP_SIZE: Attribute = (10, 87), "CU_DEVICE_ATTRIBUTE_WARP_SIZE" | "hipDeviceAttributeWarpSize";
    MULTIPROCESSORS: Attribute = (16, 63),
        "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT" | "hipDeviceAttributeMultiprocessorCount";
    L2_BYTES: Attribute = (38, 19), "CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE" | "hipDeviceAttributeL2CacheSize";
    MAX_THREADS_PER_MULTIPROCESSOR: Attribute = (39, 57),
        "CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR" | "hipDeviceAttributeMaxThreadsPerMultiProcessor";
    CAPABILITY_MAJOR: Attribute = (75, 23),
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR" | "hipDeviceAttributeComputeCapabilityMajor";
    CAPABILITY_MINOR: Attribute = (76, 61),
        "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR" | "hipDeviceAttributeComputeCapabilityMinor";
    MAX_SHARED_BYTES: Attribute = (97, 74),
        "CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN" | "hipDeviceAttributeMaxSharedMemoryPerBlock";

    MAX_THREADS: i32 = 0, "CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK" | "HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK";
    STATIC_SHARED_BYTES: i32 = 1, "CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES" | "HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES";
    LOCAL_BYTES: i32 = 3, "CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES" | "HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES";
    REGISTERS: i32 = 4, "CU_FUNC_ATTRIBUTE_NUM_REGS" | "HIP_FUNC_ATTRIBUTE_NUM_REGS";
    MAX_DYNAMIC_SHARED_BYTES: i32 = 8, "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES" | "";
    COOPERATIVE: i32 = 2, "CU_LAUNCH_ATTRIBUTE_COOPERATIVE" | "hipLaunchAttributeCooperative";
    JIT_ERROR_LOG: i32 = 5, "CU_JIT_ERROR_LOG_BUFFER" | "";
    JIT_ERROR_LOG_BYTES: i32 = 6, "CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES" | "";

    ALLOCATE_PORTABLE: u32 = 1, "CU_MEMHOSTALLOC_PORTABLE" | "hipHostMallocPortable";
    ALLOCATE_MAPPED: u32 = 2, "CU_MEMHOSTALLOC_DEVICEMAP" | "hipHostMallocMapped";
    /// Without this, `HIP_HOST_COHERENT=0` would hide a kernel's atomics from the host.
    HIP_COHERENT: u32 = 0x4000_0000, "" | "hipHostMallocCoherent";
    REGISTER_PORTABLE: u32 = 1, "CU_MEMHOSTREGISTER_PORTABLE" | "hipHostRegisterPortable";
    REGISTER_MAPPED: u32 = 2, "CU_MEMHOSTREGISTER_DEVICEMAP" | "hipHostRegisterMapped";
    REGISTER_READ_ONLY: u32 = 8, "CU_MEMHOSTREGISTER_READ_ONLY" | "hipHostRegisterReadOnly";
    STREAM_NON_BLOCKING: u32 = 1, "CU_STREAM_NON_BLOCKING" | "hipStreamNonBlocking";
    EVENT_BLOCKS: u32 = 1, "CU_EVENT_BLOCKING_SYNC" | "hipEventBlockingSync";
    EVENT_WITHOUT_TIMING: u32 = 2, "CU_EVENT_DISABLE_TIMING" | "hipEventDisableTiming";

    CUDA_HOST_MEMORY: u32 = 1, "CU_MEMORYTYPE_HOST" | "";
    CUDA_DEVICE_MEMORY: u32 = 2, "CU_MEMORYTYPE_DEVICE" | "";
    HIP_HOST_TO_HOST: i32 = 0, "" | "hipMemcpyHostToHost";
    HIP_HOST_TO_DEVICE: i32 = 1, "" | "hipMemcpyHostToDevice";
    HIP_DEVICE_TO_HOST: i32 = 2, "" | "hipMemcpyDeviceToHost";
    HIP_DEVICE_TO_DEVICE: i32 = 3, "" | "hipMemcpyDeviceToDevice";
    HIP_COPY_BY_ADDRESS: i32 = 4, "" | "hipMemcpyDefault";
}

// Only Linux shares memory between processes.
#[cfg(target_os = "linux")]
constants! {
    PINNED: i32 = 1, "CU_MEM_ALLOCATION_TYPE_PINNED" | "hipMemAllocationTypePinned";
    FILE_DESCRIPTOR: i32 = 1, "CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR" | "hipMemHandleTypePosixFileDescriptor";
    ON_DEVICE: i32 = 1, "CU_MEM_LOCATION_TYPE_DEVICE" | "hipMemLocationTypeDevice";
    READ_AND_WRITE: i32 = 3, "CU_MEM_ACCESS_FLAGS_PROT_READWRITE" | "hipMemAccessFlagsProtReadWrite";
    LEAST_GRANULARITY: i32 = 0, "CU_MEM_ALLOC_GRANULARITY_MINIMUM" | "hipMemAllocationGranularityMinimum";
}
