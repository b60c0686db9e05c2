//! Kernels that are loaded and launched with the CUDA driver's own functions, in a device's stream.

use crate::harness::{Outcome, check_status};
use choir_rt::Device;
use std::ffi::{CString, c_char, c_void};
use std::mem::transmute;
use std::ptr::null_mut;

pub type Handle = *mut c_void;
type Load = unsafe extern "C" fn(*mut Handle, *const u8) -> i32;
type Find = unsafe extern "C" fn(*mut Handle, Handle, *const c_char) -> i32;
type Launch = unsafe extern "C" fn(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut Handle, *mut Handle) -> i32;
type OnHandle = unsafe extern "C" fn(Handle) -> i32;

/// One kernel, with the module that it is in.
pub struct CudaKernel {
    launch: Launch,
    synchronize: OnHandle,
    unload: OnHandle,
    module: Handle,
    function: Handle,
    stream: Handle,
    /// It keeps the stream alive.
    _device: Device,
}

impl CudaKernel {
    /// `image` is a cubin, or PTX.
    pub fn load(device: &Device, image: &[u8], entry: &str) -> Outcome<Self> {
        let symbol = |name| device.driver_symbol(name).map(|it| it.as_ptr()).ok_or(format!("the driver has no {name}"));
        let (image, entry) = ([image, &[0]].concat(), CString::new(entry)?);
        let (mut module, mut function) = (null_mut(), null_mut());
        device.make_current()?;
        // SAFETY: the types are those of `cuda.h`, and the image and the name end in a NUL.
        unsafe {
            let load = transmute::<Handle, Load>(symbol("cuModuleLoadData")?);
            let find = transmute::<Handle, Find>(symbol("cuModuleGetFunction")?);
            check_status("cuModuleLoadData", load(&mut module, image.as_ptr()))?;
            check_status("cuModuleGetFunction", find(&mut function, module, entry.as_ptr()))?;
            Ok(Self {
                launch: transmute::<Handle, Launch>(symbol("cuLaunchKernel")?),
                synchronize: transmute::<Handle, OnHandle>(symbol("cuStreamSynchronize")?),
                unload: transmute::<Handle, OnHandle>(symbol("cuModuleUnload")?),
                module,
                function,
                stream: device.raw_stream(),
                _device: device.clone(),
            })
        }
    }

    /// # Safety
    ///
    /// `arguments` point to the kernel's arguments. With them, this grid stays within buffers that outlive its work.
    pub unsafe fn launch(&self, grid: [u32; 3], block: [u32; 3], arguments: &mut [Handle]) -> Outcome {
        let ([x, y, z], [width, height, depth]) = (grid, block);
        let arguments = arguments.as_mut_ptr();
        // SAFETY: the caller's promise.
        let status = unsafe {
            (self.launch)(self.function, x, y, z, width, height, depth, 0, self.stream, arguments, null_mut())
        };
        check_status("cuLaunchKernel", status)
    }

    pub fn wait(&self) -> Outcome {
        // SAFETY: the device keeps its stream.
        check_status("cuStreamSynchronize", unsafe { (self.synchronize)(self.stream) })
    }
}

impl Drop for CudaKernel {
    fn drop(&mut self) {
        if self.wait().is_ok() {
            // SAFETY: no launch of it is left.
            unsafe { (self.unload)(self.module) };
        }
    }
}
