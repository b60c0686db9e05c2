//! Just enough of OpenCL to run a kernel on PoCL, which is loaded at run time.

use crate::harness::{NotMeasured, Outcome, check_status};
use libloading::Library;
use std::ffi::{CString, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

const PLATFORM_VERSION: u32 = 0x0901;
const DEVICE_TYPE_CPU: u64 = 1 << 1;
const MEM_READ_WRITE_AND_COPY: u64 = 1 | 1 << 5;
const PROGRAM_BUILD_LOG: u32 = 0x1183;

/// Calls a function whose C signature is as written. Without a result type, it returns a status; with one, its last
/// parameter takes the status.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*)) => {{
        let function = $library.get::<unsafe extern "C" fn($($ty),*) -> i32>(stringify!($name).as_bytes())?;
        check_status(stringify!($name), function($($argument),*))
    }};
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*) -> Handle) => {{
        let function = $library.get::<unsafe extern "C" fn($($ty,)* *mut i32) -> Handle>(stringify!($name).as_bytes())?;
        let mut status = 0;
        let handle = function($($argument,)* &mut status);
        check_status(stringify!($name), status).map(|()| handle)
    }};
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
}

/// A built program. It and its queue last as long as the process, since PoCL's threads do.
pub struct Program {
    pub version: String,
    library: &'static Library,
    context: Handle,
    queue: Handle,
    program: Handle,
}

/// A kernel with its arguments. The last is its output.
pub struct Launch<'a> {
    program: &'a Program,
    kernel: Handle,
    buffers: Vec<Handle>,
}

impl Program {
    pub fn build(source: &str) -> Outcome<Self> {
        let missing = || NotMeasured("it needs PoCL; install micromamba, and run `./x bench`".into());
        let prefix = std::env::var_os("CHOIR_POCL").ok_or_else(missing)?;
        let (mut platform, mut device, mut bytes) = (null_mut(), null_mut(), vec![0u8; 1 << 16]);
        // SAFETY: the signatures are those of OpenCL 1.2, and each pointer has room for what its call writes.
        unsafe {
            let library = Box::leak(Box::new(Library::new(Path::new(&prefix).join("lib/libOpenCL.so.1"))?));
            call!(library, clGetPlatformIDs(1 => u32, &mut platform => *mut Handle, null_mut() => *mut u32))?;
            call!(library, clGetPlatformInfo(platform => Handle, PLATFORM_VERSION => u32,
                bytes.len() => usize, bytes.as_mut_ptr() => *mut u8, null_mut() => *mut usize))?;
            let version = text(&bytes);
            call!(library, clGetDeviceIDs(platform => Handle, DEVICE_TYPE_CPU => u64, 1 => u32,
                &mut device => *mut Handle, null_mut() => *mut u32))?;
            let context = call!(library, clCreateContext(null() => *const isize, 1 => u32, &device => *const Handle,
                null_mut() => Handle, null_mut() => Handle) -> Handle)?;
            let queue = call!(library, clCreateCommandQueue(context => Handle, device => Handle, 0 => u64) -> Handle)?;
            let program = call!(library, clCreateProgramWithSource(context => Handle, 1 => u32,
                &source.as_ptr() => *const *const u8, &source.len() => *const usize) -> Handle)?;
            let built = call!(library, clBuildProgram(program => Handle, 1 => u32, &device => *const Handle,
                null() => *const u8, null_mut() => Handle, null_mut() => Handle));
            if let Err(error) = built {
                bytes.fill(0);
                call!(library, clGetProgramBuildInfo(program => Handle, device => Handle, PROGRAM_BUILD_LOG => u32,
                    bytes.len() => usize, bytes.as_mut_ptr() => *mut u8, null_mut() => *mut usize))?;
                return Err(format!("{error}: {}", text(&bytes)).into());
            }
            Ok(Self { version, library, context, queue, program })
        }
    }

    /// The kernel `name`, whose parameters are 32-bit `values` and then `buffers`.
    pub fn prepare(&self, name: &str, values: &[u32], buffers: &[Vec<u32>]) -> Outcome<Launch<'_>> {
        let (library, name) = (self.library, CString::new(name)?);
        // SAFETY: as in `build`. OpenCL copies each buffer and each argument before it returns.
        unsafe {
            let kernel = call!(library, clCreateKernel(self.program => Handle, name.as_ptr() => *const std::ffi::c_char) -> Handle)?;
            let mut launch = Launch { program: self, kernel, buffers: Vec::new() };
            for words in buffers {
                launch
                    .buffers
                    .push(call!(library, clCreateBuffer(self.context => Handle, MEM_READ_WRITE_AND_COPY => u64,
                    4 * words.len() => usize, words.as_ptr() => *const u32) -> Handle)?);
            }
            let values = values.iter().map(|value| (4, std::ptr::from_ref(value).cast()));
            let handles = launch.buffers.iter().map(|handle| (size_of::<Handle>(), std::ptr::from_ref(handle).cast()));
            for (index, (size, value)) in (0..).zip(values.chain(handles)) {
                call!(library, clSetKernelArg(kernel => Handle, index => u32, size => usize, value => *const c_void))?;
            }
            Ok(launch)
        }
    }
}

impl Launch<'_> {
    /// Runs it and waits. Without a `block`, PoCL chooses one.
    ///
    /// # Safety
    /// The kernel stays within its buffers.
    pub unsafe fn run(&self, threads: [usize; 3], block: Option<[usize; 3]>) -> Outcome {
        let Program { library, queue, .. } = *self.program;
        // SAFETY: as in `Program::build`, and the caller's promise.
        unsafe {
            call!(library, clEnqueueNDRangeKernel(queue => Handle, self.kernel => Handle, 3 => u32, null() => *const usize,
                &threads => &[usize; 3], block.as_ref() => Option<&[usize; 3]>,
                0 => u32, null() => *const Handle, null_mut() => *mut Handle))?;
            call!(library, clFinish(queue => Handle))
        }
    }

    /// Reads the start of the output.
    pub fn read(&self, words: &mut [u32]) -> Outcome {
        let (Program { library, queue, .. }, output) = (self.program, self.buffers.last().ok_or("there is no output")?);
        // SAFETY: as in `Program::build`. The read blocks, and OpenCL checks its size.
        unsafe {
            call!(library, clEnqueueReadBuffer(*queue => Handle, *output => Handle, 1 => u32, 0 => usize,
                size_of_val(words) => usize, words.as_mut_ptr() => *mut u32,
                0 => u32, null() => *const Handle, null_mut() => *mut Handle))
        }
    }

    /// Frees the kernel and its buffers.
    pub fn release(self) -> Outcome {
        let library = self.program.library;
        // SAFETY: as in `Program::build`. Nothing uses the handles afterwards.
        unsafe {
            for &buffer in &self.buffers {
                call!(library, clReleaseMemObject(buffer => Handle))?;
            }
            call!(library, clReleaseKernel(self.kernel => Handle))
        }
    }
}
