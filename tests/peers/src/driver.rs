//! Work that goes to the CUDA driver behind the runtime's back.

use crate::Result;
use choir_rt::Device;
use std::ffi::{CString, c_char, c_void};
use std::ptr::null_mut;

type Handle = *mut c_void;

/// # Safety
/// `F` is the function's type.
unsafe fn function<F>(dev: &Device, name: &str) -> Result<F> {
    let address = dev.driver_symbol(name).ok_or_else(|| format!("the driver has no {name}"))?;
    // SAFETY: the caller's promise.
    Ok(unsafe { std::mem::transmute_copy(&address) })
}

fn check(what: &str, code: i32) -> Result {
    if code == 0 { Ok(()) } else { Err(format!("{what} gave {code}").into()) }
}

/// Runs `work`, which gives a code, after all of the device's work and before any more.
pub fn in_default_stream(dev: &Device, what: &str, work: impl FnOnce() -> i32) -> Result {
    dev.synchronize()?;
    dev.make_current()?;
    check(what, work())?;
    // SAFETY: this is its type in `cuda.h`.
    check(what, unsafe { function::<extern "C" fn() -> i32>(dev, "cuCtxSynchronize") }?())
}

pub struct Launch<'a> {
    pub ptx: String,
    pub name: &'a str,
    pub grid: [u32; 2],
    pub threads: u32,
    pub shared: u32,
    /// Each one's bytes.
    pub arguments: Vec<Vec<u8>>,
}

impl Launch<'_> {
    /// # Safety
    /// The arguments are those that the kernel takes.
    pub unsafe fn run(self, dev: &Device) -> Result {
        type Load = unsafe extern "C" fn(*mut Handle, *const c_char) -> i32;
        type Find = unsafe extern "C" fn(*mut Handle, Handle, *const c_char) -> i32;
        type Set = unsafe extern "C" fn(Handle, i32, u32) -> i32;
        type Start =
            unsafe extern "C" fn(Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *const *const u8, Handle) -> i32;
        type Unload = unsafe extern "C" fn(Handle) -> i32;
        const MAX_DYNAMIC_SHARED: i32 = 8;

        let Self { grid: [x, y], threads, shared, .. } = self;
        let (ptx, name) = (CString::new(self.ptx)?, CString::new(self.name)?);
        let pointers: Vec<*const u8> = self.arguments.iter().map(|bytes| bytes.as_ptr()).collect();
        let (mut module, mut kernel) = (null_mut(), null_mut());
        dev.make_current()?;
        // SAFETY: the types are those of `cuda.h`, and the caller answers for the arguments.
        unsafe {
            check("loading the PTX", function::<Load>(dev, "cuModuleLoadData")?(&mut module, ptx.as_ptr()))?;
            check(
                "finding the kernel",
                function::<Find>(dev, "cuModuleGetFunction")?(&mut kernel, module, name.as_ptr()),
            )?;
            check(
                "asking for memory",
                function::<Set>(dev, "cuFuncSetAttribute")?(kernel, MAX_DYNAMIC_SHARED, shared),
            )?;
            let start = function::<Start>(dev, "cuLaunchKernel")?;
            let start = || start(kernel, x, y, 1, threads, 1, 1, shared, null_mut(), pointers.as_ptr(), null_mut());
            in_default_stream(dev, self.name, start)?;
            check("unloading the PTX", function::<Unload>(dev, "cuModuleUnload")?(module))
        }
    }
}
