//! Loads a kernel's code on the current GPU, and launches it.

use super::constants::*;
use super::nodes::CudaLaunch;
use super::open::text;
use super::sys::call;
use super::{Gpu, Handle, KernelCall, Vendor};
use crate::host::backend::executable::ThreadResources;
use crate::host::backend::{Driver, Executable, KernelLaunch, KernelLimits, LoadRequest, Pointer};
use crate::host::{Error, Result};
use choir_abi::{Cooperation, MAX_ARGUMENT_BYTES, MAX_PARAMS};
use once_cell::sync::OnceCell;
use std::ffi::{CString, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

/// Only a value can take a slot of less than eight bytes.
const MAX_SLOTS: usize = MAX_ARGUMENT_BYTES / 8 + MAX_PARAMS;

/// One entry of a loaded module.
#[derive(Clone, Copy)]
struct KernelFunction {
    handle: Handle,
    max_threads: usize,
    static_shared: usize,
}

/// A kernel's entries. The module stays loaded for the life of the process.
pub(super) struct Module {
    gpu: &'static Gpu,
    general: KernelFunction,
    fast: Option<KernelFunction>,
    /// Set once the driver has been asked for all of the device's shared memory.
    has_all_shared: OnceCell<()>,
    /// HIP may read the code object at any later time, and wants it aligned.
    _code_object: Vec<u64>,
}

impl Gpu {
    pub fn load_module(&'static self, request: &LoadRequest) -> Result<Module> {
        let code = request.code;
        let mut code_object = Vec::new();
        let module = match self.api.vendor {
            Vendor::Cuda => self.load_ptx(code.bytes)?,
            Vendor::Hip => {
                code_object.resize(code.bytes.len().div_ceil(8), 0);
                bytemuck::cast_slice_mut(&mut code_object)[..code.bytes.len()].copy_from_slice(code.bytes);
                let mut module = Handle::NULL;
                // SAFETY: the bytes are a whole code object, which outlives the module.
                unsafe { call!(self.api, hip_module_load(&mut module, code_object.as_ptr().cast()))? };
                module
            }
        };
        // SAFETY: nothing has seen the module's functions.
        let unload = |_: &Error| drop(unsafe { call!(self.api, module_unload(module)) });
        self.connect_tables(module, request).inspect_err(unload)?;
        let general = self.function(module, &code.entry).inspect_err(unload)?;
        let fast = code.fast.as_ref().map(|fast| self.function(module, &fast.entry)).transpose().inspect_err(unload)?;
        Ok(Module { gpu: self, general, fast, has_all_shared: OnceCell::new(), _code_object: code_object })
    }

    fn load_ptx(&self, ptx: &[u8]) -> Result<Handle> {
        if ptx.last() != Some(&0) {
            return Err(Error::unsupported("its PTX is cut short; build it again"));
        }
        let mut log = vec![0u8; 16 << 10];
        let mut options = [JIT_ERROR_LOG, JIT_ERROR_LOG_BYTES];
        let mut values = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
        let mut module = Handle::NULL;
        // SAFETY: the text ends in a NUL, and each of the two options has its value.
        let loaded = unsafe {
            call!(self.api, cuda_module_load(&mut module, ptx.as_ptr(), 2, options.as_mut_ptr(), values.as_mut_ptr()))
        };
        loaded.map(|()| module).map_err(|error| match text(&log).trim() {
            "" => error,
            log => error.and(format_args!("the driver's log says:\n{log}")),
        })
    }

    fn function(&self, module: Handle, name: &str) -> Result<KernelFunction> {
        let name = CString::new(name).map_err(|_| Error::invalid("an entry's name holds a NUL; build it again"))?;
        let mut handle = Handle::NULL;
        // SAFETY: the module is live, and the pointers are to locals.
        unsafe { call!(self.api, module_function(&mut handle, module, name.as_ptr()))? };
        let max_threads = self.attribute(handle, MAX_THREADS)?;
        Ok(KernelFunction { handle, max_threads, static_shared: self.attribute(handle, STATIC_SHARED_BYTES)? })
    }

    fn blocks_per_multiprocessor(&self, function: Handle, threads: usize, shared: usize) -> Result<usize> {
        let mut blocks = 0;
        // SAFETY: the function is live, and the pointer is to a local.
        unsafe { call!(self.api, occupancy(&mut blocks, function, threads as i32, shared)).map(|()| blocks as usize) }
    }

    fn blocks_in_clusters(&self, function: Handle, cluster: [u32; 3], threads: usize, shared: usize) -> Result<usize> {
        let (mut clusters, launch) = (0, CudaLaunch::new(cluster, [threads as u32, 1, 1], shared as u32));
        // SAFETY: the function is live, and the pointers are to locals.
        unsafe { call!(self.api, cuda_resident_clusters(&mut clusters, function, &launch))? };
        Ok(clusters as usize * cluster.iter().product::<u32>() as usize)
    }

    fn attribute(&self, function: Handle, attribute: i32) -> Result<usize> {
        let mut value = 0;
        // SAFETY: the function is live, and the pointer is to a local.
        unsafe { call!(self.api, function_attribute(&mut value, attribute, function)).map(|()| value as usize) }
    }
}

impl Module {
    fn functions(&self) -> impl Iterator<Item = KernelFunction> {
        self.fast.into_iter().chain([self.general])
    }

    /// The fast entry may need more registers than the general one, and so allow fewer threads.
    fn function(&self, fast: bool, threads: usize) -> Handle {
        self.fast.filter(|function| fast && threads <= function.max_threads).unwrap_or(self.general).handle
    }

    /// Gives `call` the launch as the driver takes it, with pointers that are valid until `call` returns.
    #[inline]
    pub fn as_call<R>(&self, launch: &KernelLaunch<'_>, fault: Pointer, call: impl FnOnce(KernelCall) -> R) -> R {
        let KernelLaunch { loaded, fast, dims, shared: shared_bytes, ref arguments, .. } = *launch;
        let mut pointers = [MaybeUninit::<*mut c_void>::uninit(); MAX_SLOTS];
        for (pointer, &offset) in pointers.iter_mut().zip(&loaded.offsets) {
            pointer.write(arguments.as_ptr().wrapping_add(offset.into()).cast_mut().cast());
        }
        let mut fault = fault.address;
        pointers[loaded.offsets.len() - 1].write((&raw mut fault).cast());
        let arguments = pointers.as_mut_ptr().cast();
        let function = self.function(fast, dims.block.iter().product::<u32>() as usize);
        call(KernelCall { function, grid: dims.grid, block: dims.block, shared_bytes, arguments })
    }
}

impl Executable for Module {
    unsafe fn launch(&self, launch: &KernelLaunch<'_>, stream: Handle, fault: Pointer) -> Result<()> {
        let api = self.gpu.api;
        self.as_call(launch, fault, |call| {
            let KernelCall { function, grid: [x, y, z], block: [u, v, w], shared_bytes, arguments } = call;
            // SAFETY: the caller's promise. The pointers are to the launch's slots, which the driver copies at once.
            unsafe {
                if launch.loaded.kernel.cooperation.is_grid() {
                    call!(api, launch_cooperative(function, x, y, z, u, v, w, shared_bytes, stream, arguments))
                } else {
                    call!(api, launch(function, x, y, z, u, v, w, shared_bytes, stream, arguments, null_mut()))
                }
            }
        })
    }

    fn tighten(&self, limits: &mut KernelLimits) {
        limits.threads_per_block = limits.threads_per_block.min(self.general.max_threads);
        limits.threads_per_axis = self.gpu.api.vendor.pick(u64::MAX, u32::MAX.into());
        self.functions().for_each(|function| limits.static_shared = limits.static_shared.max(function.static_shared));
    }

    fn allow_shared(&self, bytes: usize) -> Result<()> {
        let allow = |KernelFunction { handle, static_shared, .. }| {
            let dynamic = bytes.saturating_sub(static_shared) as i32;
            // SAFETY: the function is live.
            unsafe { call!(self.gpu.api, cuda_set_function_attribute(handle, MAX_DYNAMIC_SHARED_BYTES, dynamic)) }
        };
        let ask = || self.gpu.make_current().and_then(|()| self.functions().try_for_each(allow));
        match self.gpu.api.vendor {
            Vendor::Cuda => self.has_all_shared.get_or_try_init(ask).copied(),
            Vendor::Hip => Ok(()),
        }
    }

    fn thread_resources(&self) -> Result<Option<ThreadResources>> {
        let attribute = |which| self.gpu.attribute(self.function(true, 1), which);
        Ok(Some(ThreadResources { registers: attribute(REGISTERS)?, local_bytes: attribute(LOCAL_BYTES)? }))
    }

    fn resident_blocks(&self, threads: usize, shared: usize) -> Result<Option<usize>> {
        self.gpu.blocks_per_multiprocessor(self.function(true, threads), threads, shared).map(Some)
    }

    fn most_resident(
        &self,
        threads: usize,
        shared: usize,
        cooperation: Cooperation,
        multiprocessors: usize,
    ) -> Result<Option<usize>> {
        self.gpu.make_current()?;
        let most = |fast: bool| {
            let function = self.function(fast, threads);
            match cooperation {
                Cooperation::Cluster(size) => self.gpu.blocks_in_clusters(function, size, threads, shared),
                Cooperation::None | Cooperation::Grid { .. } => {
                    self.gpu.blocks_per_multiprocessor(function, threads, shared).map(|each| each * multiprocessors)
                }
            }
        };
        Ok(Some(most(false)?.min(most(true)?)))
    }
}
