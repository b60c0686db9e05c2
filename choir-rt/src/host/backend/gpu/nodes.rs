//! The parameters of launches and of a graph's nodes, named and laid out as in `cuda.h` and `hip_runtime_api.h`.

use super::Handle;
use super::constants::*;
use crate::host::backend::Region;
use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null_mut;

/// One launch, for a stream or for a graph.
#[derive(Clone, Copy)]
pub(crate) struct KernelCall {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// A pointer to each argument.
    pub arguments: *mut *mut c_void,
}

/// `CUlaunchConfig`, with no attributes.
#[repr(C)]
pub(crate) struct CudaLaunch {
    grid_dim: [c_uint; 3],
    block_dim: [c_uint; 3],
    shared_mem_bytes: c_uint,
    _stream_and_attributes: [usize; 3],
}

impl CudaLaunch {
    pub fn new(grid_dim: [u32; 3], block_dim: [u32; 3], shared_mem_bytes: u32) -> Self {
        Self { grid_dim, block_dim, shared_mem_bytes, _stream_and_attributes: [0; 3] }
    }
}

/// `CUlaunchAttributeValue` and `hipLaunchAttributeValue`, which are unions. HIP's was shorter at first.
#[repr(C)]
pub(crate) struct AttributeValue {
    cooperative: c_int,
    _rest: [u64; 7],
}

impl AttributeValue {
    pub const COOPERATIVE: Self = Self { cooperative: 1, _rest: [0; 7] };
}

/// `CUDA_KERNEL_NODE_PARAMS_v1`. The later versions, which need CUDA 12, add nothing for a module's function.
#[repr(C)]
pub(crate) struct CudaKernel {
    func: Handle,
    grid_dim: [c_uint; 3],
    block_dim: [c_uint; 3],
    shared_mem_bytes: c_uint,
    kernel_params: *mut *mut c_void,
    extra: *mut *mut c_void,
}

impl CudaKernel {
    pub fn new(call: KernelCall) -> Self {
        let KernelCall { function: func, grid: grid_dim, block: block_dim, shared_bytes, arguments } = call;
        Self { func, grid_dim, block_dim, shared_mem_bytes: shared_bytes, kernel_params: arguments, extra: null_mut() }
    }
}

/// `hipKernelNodeParams`. HIP takes a module's function where its header asks for a host function's address.
#[repr(C)]
pub(crate) struct HipKernel {
    block_dim: [c_uint; 3],
    extra: *mut *mut c_void,
    func: Handle,
    grid_dim: [c_uint; 3],
    kernel_params: *mut *mut c_void,
    shared_mem_bytes: c_uint,
}

impl HipKernel {
    pub fn new(call: KernelCall) -> Self {
        let KernelCall { function: func, grid: grid_dim, block: block_dim, shared_bytes, arguments } = call;
        Self { func, grid_dim, block_dim, shared_mem_bytes: shared_bytes, kernel_params: arguments, extra: null_mut() }
    }
}

/// `CUDA_MEMCPY3D`.
#[repr(C)]
pub(crate) struct CudaCopy {
    src: CudaCopyEnd,
    dst: CudaCopyEnd,
    width_in_bytes: usize,
    height: usize,
    depth: usize,
}

#[derive(Default)]
#[repr(C)]
struct CudaCopyEnd {
    _origin_and_level: [usize; 4],
    memory_type: c_uint,
    host: usize,
    device: u64,
    _array_and_reserved: [usize; 2],
    pitch: usize,
    height: usize,
}

impl CudaCopy {
    pub fn new(to: Region, from: Region) -> Self {
        let end = |region: Region| {
            let row = CudaCopyEnd { pitch: region.bytes(), height: 1, ..Default::default() };
            match region.start.host().expose_provenance() {
                0 => CudaCopyEnd { memory_type: CUDA_DEVICE_MEMORY, device: region.start.address, ..row },
                host => CudaCopyEnd { memory_type: CUDA_HOST_MEMORY, host, ..row },
            }
        };
        Self { src: end(from), dst: end(to), width_in_bytes: to.bytes(), height: 1, depth: 1 }
    }
}

/// The `hipMemcpyKind` of a copy.
pub(super) fn hip_direction(to: Region, from: Region) -> c_int {
    match (from.start.is_on_host(), to.start.is_on_host()) {
        (true, true) => HIP_HOST_TO_HOST,
        (true, false) => HIP_HOST_TO_DEVICE,
        (false, true) => HIP_DEVICE_TO_HOST,
        (false, false) => HIP_DEVICE_TO_DEVICE,
    }
}

/// The address that goes with [`hip_direction`].
pub(super) fn pointer(Region { start, .. }: Region) -> u64 {
    if start.is_on_host() { start.host().expose_provenance() as u64 } else { start.address }
}

/// A fill's pattern of up to four bytes, as the drivers take it.
pub(super) fn word(pattern: &[u8]) -> u32 {
    pattern.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
pub(crate) struct CudaFill {
    dst: u64,
    pitch: usize,
    value: c_uint,
    element_size: c_uint,
    width: usize,
    height: usize,
}

impl CudaFill {
    pub fn new(to: Region, pattern: &[u8]) -> Self {
        let (element_size, width) = (pattern.len() as c_uint, to.bytes() / pattern.len());
        Self { dst: to.start.address, pitch: 0, value: word(pattern), element_size, width, height: 1 }
    }
}

/// `hipMemsetParams`.
#[repr(C)]
pub(crate) struct HipFill {
    dst: u64,
    element_size: c_uint,
    height: usize,
    pitch: usize,
    value: c_uint,
    width: usize,
}

impl HipFill {
    pub fn new(to: Region, pattern: &[u8]) -> Self {
        let (element_size, width) = (pattern.len() as c_uint, to.bytes() / pattern.len());
        Self { dst: to.start.address, pitch: 0, value: word(pattern), element_size, width, height: 1 }
    }
}
