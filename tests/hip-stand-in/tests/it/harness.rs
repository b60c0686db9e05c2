//! A small client of the HIP API, and the tools that make code objects.

use libloading::Library;
use std::ffi::CString;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// The stand-in's devices, in order.
pub const CHIPS: [&str; 6] = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200"];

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
        assert_eq!(call!($gpu, $name($($argument),*)), 0, "{}", $gpu.last_failure())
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

/// Has a module with one test for each chip, which calls `$check` with the chip's name.
macro_rules! for_each_chip {
    ($module:ident, $check:ident) => {
        mod $module {
            for_each_chip!(@tests $check: gfx90a gfx942 gfx950 gfx1030 gfx1100 gfx1200);
        }
    };
    (@tests $check:ident: $($chip:ident)*) => {$(
        #[test]
        fn $chip() {
            super::$check(stringify!($chip));
        }
    )*};
}

/// Its state is the process's, so one test has it at a time.
static STAND_IN: LazyLock<Mutex<Library>> = LazyLock::new(|| {
    // SAFETY: the tests read the environment only through Rust, which locks it. The library has no initialisers.
    Mutex::new(unsafe {
        std::env::set_var("CHOIR_EMULATOR_HIP", CHIPS.join(","));
        std::env::set_var("CHOIR_EMULATOR_TIMEOUT", "5");
        Library::new(std::env::current_exe().unwrap().with_file_name("libchoir_hip_stand_in.so")).unwrap()
    })
});

pub fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; run ./x test"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn clang() -> Command {
    Command::new("clang-22")
}

/// Compiles C or assembly, and links it.
pub fn code_object(source: &Path, chip: &str, options: &[&str]) -> Vec<u8> {
    static LIBRARIES: LazyLock<String> = LazyLock::new(|| output(Command::new("rustc").arg("--print=target-libdir")));
    let linker = Path::new(LIBRARIES.trim()).with_file_name("bin/rust-lld");
    let folder = tempfile::tempdir().unwrap();
    let [object, linked] = ["code.o", "code.hsaco"].map(|name| folder.path().join(name));
    let target = ["--target=amdgcn-amd-amdhsa", &format!("-mcpu={chip}"), "-nogpulib", "-c"];
    output(clang().args(target).args(options).arg(source).arg("-o").arg(&object));
    output(
        Command::new(linker).args(["-flavor", "gnu", "-shared", "--no-undefined"]).arg(&object).arg("-o").arg(&linked),
    );
    std::fs::read(linked).unwrap()
}

pub fn c_file(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/c").join(name)
}

pub fn wave_size(chip: &str) -> usize {
    if chip.starts_with("gfx9") { 64 } else { 32 }
}

/// The sizes of a launch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
}

/// A device that is current on the calling thread. It is reset at the end.
pub struct Gpu(MutexGuard<'static, Library>);

impl Gpu {
    pub fn new(chip: &str) -> Self {
        let gpu = Self(STAND_IN.lock().unwrap_or_else(PoisonError::into_inner));
        ok!(gpu, hipSetDevice(CHIPS.iter().position(|&known| known == chip).unwrap()));
        gpu
    }

    pub fn function<F: Copy>(&self, name: &str) -> F {
        // SAFETY: `F` is an unsafe function pointer, so whoever calls it answers for its type.
        unsafe { *self.0.get(name.as_bytes()).unwrap() }
    }

    pub fn last_failure(&self) -> String {
        let mut text = [0u8; 1024];
        let len = call!(self, choir_hip_last_failure(text.as_mut_ptr(), text.len()));
        String::from_utf8_lossy(&text[..len as usize]).into()
    }

    pub fn kernel(&self, module: u64, name: &str) -> u64 {
        let name = CString::new(name).unwrap();
        make!(self, hipModuleGetFunction(module, name.as_ptr()))
    }

    pub fn upload<T>(&self, values: &[T]) -> u64 {
        let address = make!(self, hipMalloc(size_of_val(values)));
        ok!(self, hipMemcpyHtoDAsync(address, values.as_ptr(), size_of_val(values), 0));
        address
    }

    pub fn download<T: Copy + Default>(&self, address: u64, len: usize) -> Vec<T> {
        let mut values = vec![T::default(); len];
        ok!(self, hipMemcpyDtoHAsync(values.as_mut_ptr(), address, len * size_of::<T>(), 0));
        values
    }

    /// Gives the code of the launch itself.
    pub fn launch(&self, kernel: u64, shape: Shape, arguments: &[u64]) -> u32 {
        let params: Vec<*const u64> = arguments.iter().map(std::ptr::from_ref).collect();
        let Shape { grid: [x, y, z], block, dynamic_shared } = shape;
        call!(
            self,
            hipModuleLaunchKernel(kernel, x, y, z, block[0], block[1], block[2], dynamic_shared, 0, params.as_ptr(), 0)
        )
    }

    /// Waits for the kernel. The error is the stand-in's message.
    pub fn run(&self, kernel: u64, shape: Shape, arguments: &[u64]) -> Result<(), String> {
        let failed = self.launch(kernel, shape, arguments) != 0 || call!(self, hipDeviceSynchronize()) != 0;
        if failed { Err(self.last_failure()) } else { Ok(()) }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        call!(self, hipDeviceReset());
    }
}
