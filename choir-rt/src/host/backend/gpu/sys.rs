//! The raw functions of CUDA's driver and of HIP. Most have the same signature in both, and differ only in name.
//! `tests/bindings` holds each against its header, with the structs that it takes.

use super::Handle;
use super::constants::{CUDA_CRASHES, OUT_OF_MEMORY};
use super::library::{Library, Symbol, Vendor};
use super::nodes::{AttributeValue, CudaCopy, CudaFill, CudaKernel, CudaLaunch, HipFill, HipKernel};
use crate::host::{Error, ErrorKind, Result};
use once_cell::sync::OnceCell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

/// `hipDeviceProp_tR0600`, whose layout that name fixes for good.
#[repr(C)]
pub(crate) struct HipProperties {
    pub _before: [u64; 145],
    pub gcn_arch_name: [u8; 256],
    pub _after: [u64; 7],
}

#[repr(C)]
pub(crate) struct Location {
    pub r#type: c_int,
    pub id: c_int,
}

#[repr(C)]
pub(crate) struct AllocationProperties {
    pub r#type: c_int,
    pub requested_handle_type: c_int,
    pub location: Location,
    pub _unused: [u64; 2],
}

#[repr(C)]
pub(crate) struct AccessGrant {
    pub location: Location,
    pub flags: c_int,
}

macro_rules! functions {
    ($($field:ident = $cuda:literal | $hip:literal ($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// One loaded driver library. An empty name marks a function that only the other driver has.
        pub(crate) struct Api {
            pub vendor: Vendor,
            library: Library,
            $(pub $field: Symbol<unsafe extern "C" fn($($argument),*) -> functions!(@result $($result)?)>,)*
        }

        impl Api {
            fn bind(vendor: Vendor, library: Library) -> Self {
                // SAFETY: each type is the function's declaration in `cuda.h` and `hip_runtime_api.h`.
                unsafe { Self { $($field: library.symbol(vendor.pick($cuda, $hip)),)* vendor, library } }
            }

            /// Every function that the runtime may call in this driver, and whether the library has it.
            pub fn symbols(&self) -> Vec<(&'static str, bool)> {
                let all = [$((self.$field.name, self.$field.function.is_some())),*];
                all.into_iter().filter(|(name, _)| !name.is_empty()).collect()
            }
        }
    };
    (@result) => { c_int };
    (@result $result:ty) => { $result };
}

functions! {
    init = "cuInit" | "hipInit" (c_uint);
    driver_version = "cuDriverGetVersion" | "hipDriverGetVersion" (*mut c_int);
    cuda_error_name = "cuGetErrorName" | "" (c_int, *mut *const c_char);
    hip_error_name = "" | "hipGetErrorName" (c_int) -> *const c_char;

    device_count = "cuDeviceGetCount" | "hipGetDeviceCount" (*mut c_int);
    device_get = "cuDeviceGet" | "hipDeviceGet" (*mut c_int, c_int);
    device_name = "cuDeviceGetName" | "hipDeviceGetName" (*mut c_char, c_int, c_int);
    device_memory = "cuDeviceTotalMem_v2" | "hipDeviceTotalMem" (*mut usize, c_int);
    device_attribute = "cuDeviceGetAttribute" | "hipDeviceGetAttribute" (*mut c_int, c_int, c_int);
    hip_properties = "" | "hipGetDevicePropertiesR0600" (*mut HipProperties, c_int);
    can_access_peer = "cuDeviceCanAccessPeer" | "hipDeviceCanAccessPeer" (*mut c_int, c_int, c_int);

    cuda_retain_context = "cuDevicePrimaryCtxRetain" | "" (*mut Handle, c_int);
    cuda_get_context = "cuCtxGetCurrent" | "" (*mut Handle);
    cuda_set_context = "cuCtxSetCurrent" | "" (Handle);
    cuda_enable_peer = "cuCtxEnablePeerAccess" | "" (Handle, c_uint);
    hip_set_device = "" | "hipSetDevice" (c_int);
    hip_enable_peer = "" | "hipDeviceEnablePeerAccess" (c_int, c_uint);
    synchronize = "cuCtxSynchronize" | "hipDeviceSynchronize" ();

    memory_info = "cuMemGetInfo_v2" | "hipMemGetInfo" (*mut usize, *mut usize);
    allocate = "cuMemAlloc_v2" | "hipMalloc" (*mut u64, usize);
    free = "cuMemFree_v2" | "hipFree" (u64);
    host_allocate = "cuMemHostAlloc" | "hipHostMalloc" (*mut *mut u8, usize, c_uint);
    host_free = "cuMemFreeHost" | "hipHostFree" (*mut u8);
    host_address = "cuMemHostGetDevicePointer_v2" | "hipHostGetDevicePointer" (*mut u64, *mut u8, c_uint);
    host_register = "cuMemHostRegister_v2" | "hipHostRegister" (*mut u8, usize, c_uint);
    host_unregister = "cuMemHostUnregister" | "hipHostUnregister" (*mut u8);

    granularity = "cuMemGetAllocationGranularity" | "hipMemGetAllocationGranularity"
        (*mut usize, *const AllocationProperties, c_int);
    physical_create = "cuMemCreate" | "hipMemCreate" (*mut u64, usize, *const AllocationProperties, u64);
    physical_release = "cuMemRelease" | "hipMemRelease" (u64);
    physical_export = "cuMemExportToShareableHandle" | "hipMemExportToShareableHandle" (*mut c_int, u64, c_int, u64);
    physical_import = "cuMemImportFromShareableHandle" | "hipMemImportFromShareableHandle" (*mut u64, usize, c_int);
    address_reserve = "cuMemAddressReserve" | "hipMemAddressReserve" (*mut u64, usize, usize, u64, u64);
    address_free = "cuMemAddressFree" | "hipMemAddressFree" (u64, usize);
    address_map = "cuMemMap" | "hipMemMap" (u64, usize, usize, u64, u64);
    address_unmap = "cuMemUnmap" | "hipMemUnmap" (u64, usize);
    address_grant = "cuMemSetAccess" | "hipMemSetAccess" (u64, usize, *const AccessGrant, usize);

    copy_in = "cuMemcpyHtoDAsync_v2" | "hipMemcpyHtoDAsync" (u64, *const u8, usize, Handle);
    copy_out = "cuMemcpyDtoHAsync_v2" | "hipMemcpyDtoHAsync" (*mut u8, u64, usize, Handle);
    copy_within = "cuMemcpyDtoDAsync_v2" | "hipMemcpyDtoDAsync" (u64, u64, usize, Handle);
    cuda_copy_any = "cuMemcpyAsync" | "" (u64, u64, usize, Handle);
    hip_copy_any = "" | "hipMemcpyAsync" (u64, u64, usize, c_int, Handle);
    cuda_copy_peer = "cuMemcpyPeerAsync" | "" (u64, Handle, u64, Handle, usize, Handle);
    hip_copy_peer = "" | "hipMemcpyPeerAsync" (u64, c_int, u64, c_int, usize, Handle);
    set_8 = "cuMemsetD8Async" | "hipMemsetD8Async" (u64, u8, usize, Handle);
    set_16 = "cuMemsetD16Async" | "hipMemsetD16Async" (u64, u16, usize, Handle);
    set_32 = "cuMemsetD32Async" | "hipMemsetD32Async" (u64, u32, usize, Handle);

    stream_create = "cuStreamCreate" | "hipStreamCreateWithFlags" (*mut Handle, c_uint);
    stream_destroy = "cuStreamDestroy_v2" | "hipStreamDestroy" (Handle);
    stream_synchronize = "cuStreamSynchronize" | "hipStreamSynchronize" (Handle);
    stream_wait = "cuStreamWaitEvent" | "hipStreamWaitEvent" (Handle, Handle, c_uint);
    event_create = "cuEventCreate" | "hipEventCreateWithFlags" (*mut Handle, c_uint);
    event_destroy = "cuEventDestroy_v2" | "hipEventDestroy" (Handle);
    event_record = "cuEventRecord" | "hipEventRecord" (Handle, Handle);
    event_query = "cuEventQuery" | "hipEventQuery" (Handle);
    event_synchronize = "cuEventSynchronize" | "hipEventSynchronize" (Handle);
    event_elapsed = "cuEventElapsedTime" | "hipEventElapsedTime" (*mut f32, Handle, Handle);

    cuda_module_load = "cuModuleLoadDataEx" | "" (*mut Handle, *const u8, c_uint, *mut c_int, *mut *mut c_void);
    hip_module_load = "" | "hipModuleLoadData" (*mut Handle, *const u8);
    module_unload = "cuModuleUnload" | "hipModuleUnload" (Handle);
    module_function = "cuModuleGetFunction" | "hipModuleGetFunction" (*mut Handle, Handle, *const c_char);
    module_variable = "cuModuleGetGlobal_v2" | "hipModuleGetGlobal" (*mut u64, *mut usize, Handle, *const c_char);
    function_attribute = "cuFuncGetAttribute" | "hipFuncGetAttribute" (*mut c_int, c_int, Handle);
    cuda_set_function_attribute = "cuFuncSetAttribute" | "" (Handle, c_int, c_int);
    occupancy = "cuOccupancyMaxActiveBlocksPerMultiprocessor" | "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor"
        (*mut c_int, Handle, c_int, usize);
    cuda_resident_clusters = "cuOccupancyMaxActiveClusters" | "" (*mut c_int, Handle, *const CudaLaunch);
    launch_cooperative = "cuLaunchCooperativeKernel" | "hipModuleLaunchCooperativeKernel"
        (Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void);
    launch = "cuLaunchKernel" | "hipModuleLaunchKernel"
        (Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);

    graph_create = "cuGraphCreate" | "hipGraphCreate" (*mut Handle, c_uint);
    cuda_add_kernel = "cuGraphAddKernelNode" | "" (*mut Handle, Handle, *const Handle, usize, *const CudaKernel);
    cuda_add_copy = "cuGraphAddMemcpyNode" | "" (*mut Handle, Handle, *const Handle, usize, *const CudaCopy, Handle);
    cuda_add_fill = "cuGraphAddMemsetNode" | "" (*mut Handle, Handle, *const Handle, usize, *const CudaFill, Handle);
    hip_add_kernel = "" | "hipGraphAddKernelNode" (*mut Handle, Handle, *const Handle, usize, *const HipKernel);
    hip_add_copy = "" | "hipGraphAddMemcpyNode1D" (*mut Handle, Handle, *const Handle, usize, u64, u64, usize, c_int);
    hip_add_fill = "" | "hipGraphAddMemsetNode" (*mut Handle, Handle, *const Handle, usize, *const HipFill);
    set_node_attribute = "cuGraphKernelNodeSetAttribute" | "hipGraphKernelNodeSetAttribute"
        (Handle, c_int, *const AttributeValue);
    graph_instantiate = "cuGraphInstantiateWithFlags" | "hipGraphInstantiateWithFlags" (*mut Handle, Handle, u64);
    graph_destroy = "cuGraphDestroy" | "hipGraphDestroy" (Handle);
    graph_launch = "cuGraphLaunch" | "hipGraphLaunch" (Handle, Handle);
    executable_destroy = "cuGraphExecDestroy" | "hipGraphExecDestroy" (Handle);
}

/// Calls a driver function, and turns its code into a `Result`. It is as unsafe as the function.
macro_rules! call {
    ($api:expr, $field:ident($($argument:expr),* $(,)?)) => {{
        let api: &$crate::host::backend::gpu::sys::Api = $api;
        match api.$field.function.map(|function| function($($argument),*)) {
            Some(0) => Ok(()),
            failed => Err(api.error(api.$field.name, failed)),
        }
    }};
}
pub(crate) use call;

impl Api {
    /// The vendor's library, which stays loaded for the life of the process.
    pub fn get(vendor: Vendor) -> Result<&'static Self> {
        static LOADED: [OnceCell<Api>; 2] = [const { OnceCell::new() }; 2];
        LOADED[vendor as usize].get_or_try_init(|| Ok(Self::bind(vendor, Library::open(vendor)?)))
    }

    /// The address of any other function of the library.
    pub fn address(&self, name: &str) -> Option<*mut c_void> {
        self.library.address(name)
    }

    /// The error for a call that gave `code`, or that the library lacks.
    #[cold]
    pub fn error(&self, function: &str, code: Option<c_int>) -> Error {
        let Some(code) = code else {
            return Error::new(ErrorKind::Unsupported, format_args!("the driver has no `{function}`; upgrade it"));
        };
        let kind = if code == OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Driver };
        let error = Error::new(kind, format_args!("{function} gave {} ({code})", self.error_name(code)));
        if self.vendor == Vendor::Cuda && CUDA_CRASHES.contains(&code) {
            return error
                .and("a kernel crashed, and the driver cannot use this device again until the process restarts");
        }
        error
    }

    fn error_name(&self, code: c_int) -> String {
        let mut name = std::ptr::null();
        // SAFETY: both functions take any code, and give null or a static C string.
        unsafe {
            if let Some(function) = self.cuda_error_name.function {
                function(code, &mut name);
            } else if let Some(function) = self.hip_error_name.function {
                name = function(code);
            }
            if name.is_null() { "an unknown error".into() } else { CStr::from_ptr(name).to_string_lossy().into() }
        }
    }
}
