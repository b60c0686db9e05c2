//! A small client of the driver API.

use libloading::Library;
use std::ffi::CString;
use std::process::{Command, Output};
use std::sync::LazyLock;

/// Calls a function whose arguments are all integers or pointers, and gives its code.
macro_rules! call {
    ($gpu:expr, $name:ident($($argument:expr),*)) => {{
        let function = $gpu.function::<unsafe extern "C" fn($(call!(@word $argument)),*) -> u32>(stringify!($name));
        // SAFETY: each use passes what the function takes, and each argument travels in a register or a stack word.
        unsafe { function($($argument as usize),*) }
    }};
    (@word $argument:expr) => { usize };
}

/// As `call!`, for a call that must succeed.
macro_rules! ok {
    ($gpu:expr, $name:ident($($argument:expr),*)) => {
        assert_eq!(call!($gpu, $name($($argument),*)), 0, stringify!($name))
    };
}

/// As `ok!`, for a function whose first argument receives a handle or an address.
macro_rules! make {
    ($gpu:expr, $name:ident($($argument:expr),*)) => {{
        let mut made = 0u64;
        ok!($gpu, $name(&raw mut made $(, $argument)*));
        made
    }};
}

pub fn open(path: impl AsRef<std::ffi::OsStr>) -> Library {
    // SAFETY: the tests load only drivers and their own reference code, and unload neither while it is in use.
    unsafe { Library::new(path).unwrap() }
}

pub static EMULATOR: LazyLock<Library> =
    LazyLock::new(|| open(std::env::current_exe().unwrap().with_file_name("libchoir_emulator.so")));
static HARDWARE: LazyLock<Option<Library>> = LazyLock::new(|| std::env::var_os("CHOIR_CHECK_LIBCUDA").map(open));

/// A driver with a new context, which is current on the calling thread.
pub struct Gpu {
    pub library: &'static Library,
    pub context: u64,
}

impl Gpu {
    fn new(library: &'static Library, device: u32) -> Self {
        let mut gpu = Self { library, context: 0 };
        ok!(gpu, cuInit(0));
        gpu.context = make!(gpu, cuCtxCreate_v2(0, device));
        gpu
    }

    pub fn emulated(device: u32) -> Self {
        Self::new(&EMULATOR, device)
    }

    pub fn hardware() -> Option<Self> {
        HARDWARE.as_ref().map(|library| Self::new(library, 0))
    }

    pub fn hardware_or_emulated() -> Self {
        Self::hardware().unwrap_or_else(|| Self::emulated(0))
    }

    pub fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: `F` is an unsafe function pointer, so whoever calls it answers for its type.
        unsafe { *self.library.get(name.as_bytes()).unwrap() }
    }

    /// The module, or else the code and the error log.
    pub fn load(&self, ptx: &str) -> Result<u64, (u32, String)> {
        let (ptx, mut module, mut log) = (CString::new(ptx).unwrap(), 0u64, [0u8; 4096]);
        let (keys, mut values) = ([5u32, 6], [log.as_mut_ptr() as usize, log.len()]);
        match call!(self, cuModuleLoadDataEx(&raw mut module, ptx.as_ptr(), 2, keys.as_ptr(), values.as_mut_ptr())) {
            0 => Ok(module),
            code => Err((code, String::from_utf8_lossy(&log).trim_end_matches('\0').into())),
        }
    }

    pub fn kernel(&self, ptx: &str, name: &str) -> u64 {
        let (module, name) = (self.load(ptx).unwrap(), CString::new(name).unwrap());
        make!(self, cuModuleGetFunction(module, name.as_ptr()))
    }

    pub fn upload<T: Copy>(&self, values: &[T]) -> u64 {
        let address = make!(self, cuMemAlloc_v2(size_of_val(values)));
        ok!(self, cuMemcpyHtoD_v2(address, values.as_ptr(), size_of_val(values)));
        ok!(self, cuStreamSynchronize(0));
        address
    }

    pub fn download<T: Copy + Default>(&self, address: u64, len: usize) -> Vec<T> {
        let mut values = vec![T::default(); len];
        ok!(self, cuMemcpyDtoH_v2(values.as_mut_ptr(), address, size_of_val(&values[..])));
        values
    }

    /// `shape` is the blocks, the threads and the dynamic shared bytes. A parameter may span several `arguments`.
    pub fn launch(&self, kernel: u64, shape: [usize; 3], stream: u64, arguments: &[u64]) -> u32 {
        let ([blocks, threads, shared], pointers) = (shape, (0..arguments.len()).map(|i| arguments[i..].as_ptr()));
        let pointers: Vec<_> = pointers.collect();
        call!(self, cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, shared, stream, pointers.as_ptr(), 0))
    }

    /// As [`Self::launch`] on the default stream, with a cluster of so many blocks.
    pub fn launch_clusters(&self, kernel: u64, shape: [usize; 3], cluster: u32, arguments: &[u64]) -> u32 {
        let [blocks, threads, shared] = shape.map(|size| size as u64);
        let pointers: Vec<_> = (0..arguments.len()).map(|i| arguments[i..].as_ptr()).collect();
        let pair = |low: u64, high: u64| high << 32 | low;
        // `CUlaunchAttribute` and `CUlaunchConfig`.
        let attribute = [4, pair(cluster.into(), 1), 1, 0, 0, 0, 0, 0, 0];
        let config = [pair(blocks, 1), pair(1, threads), pair(1, 1), shared, 0, attribute.as_ptr() as u64, 1];
        call!(self, cuLaunchKernelEx(config.as_ptr(), kernel, pointers.as_ptr(), 0))
    }

    /// Waits for the context's work, and gives the text of its fault. Only a test that is alone can trust that text.
    pub fn finish(&self) -> Result<(), String> {
        if call!(self, cuCtxSynchronize()) == 0 {
            return Ok(());
        }
        let mut text = [0u8; 1024];
        let len = call!(self, choir_emulator_last_failure(text.as_mut_ptr(), text.len()));
        Err(String::from_utf8_lossy(&text[..len as usize]).into())
    }

    pub fn count(&self, what: &str) -> i32 {
        let what = CString::new(what).unwrap();
        call!(self, choir_emulator_count(what.as_ptr())) as i32
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        if self.context != 0 {
            call!(self, cuCtxDestroy_v2(self.context));
        }
    }
}

/// A module with the kernel `k`, in which `%d0` is the parameter, `%r0` the thread and `%p0` whether that is below 16.
pub fn module(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_90\n.address_size 64\n.visible .entry k(.param .u64 address) {{
        .reg .pred %p<4>; .reg .b32 %r<8>; .reg .b64 %d<4>; .shared .align 16 .b8 tile[16]; .local .align 4 .b8 own[8];
        ld.param.u64 %d0, [address]; mov.u32 %r0, %tid.x; setp.lt.u32 %p0, %r0, 16;\n{body}\n}}"
    )
}

/// `text` with its only `old` replaced.
pub fn edited(text: &str, old: &str, new: &str) -> String {
    assert_eq!(text.matches(old).count(), 1, "{old}");
    text.replace(old, new)
}

/// Runs the calling test again, alone in a process with these variables. In that process it gives `None`.
pub fn rerun(variables: &[(&str, &str)]) -> Option<Output> {
    const MARK: &str = "CHOIR_CHECK_CHILD";
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &test, "--nocapture"]).env(MARK, "1").envs(variables.iter().copied());
    std::env::var_os(MARK).is_none().then(|| command.output().unwrap())
}

/// Whether this is the process that [`rerun`] made. If it is not, that process has passed.
pub fn alone_with(variables: &[(&str, &str)]) -> bool {
    let Some(output) = rerun(variables) else { return true };
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
    false
}

/// Bit patterns of `bits` bits at which integers and floats of that size change their behaviour.
pub fn edge_values(bits: u32) -> Vec<u64> {
    let sign = 1u64 << (bits - 1);
    let mut values = vec![0, 1, 2, 7, 31, 32, 33, 0xFF, sign - 1, sign, sign + 1, sign | (sign - 1), sign | (sign - 8)];
    let numbers = [1.0, -1.0, 0.1, -2.5, 3.5, 1.0 / 3.0, 65520.0, 3e-8, 4294967296.0, -1e19, 3e38, f64::INFINITY];
    values.extend(match bits {
        16 => vec![0x3C00, 0xBC00, 0x3555, 0x7BFF, 0x7C00, 0xFC00, 0x0400, 0x3F80, 0xC020, 0x7F7F, 0x7F80, 0x0080],
        32 => {
            numbers.iter().map(|&x| (x as f32).to_bits().into()).chain([0x80_0000, 0x3C00_C100, 0x3F80_1000]).collect()
        }
        _ => numbers.iter().chain(&[f64::MAX, f64::MIN_POSITIVE, 1e-40]).map(|x| x.to_bits()).collect(),
    });
    values
}
