//! cuBLAS's matrix product, loaded at run time.

use crate::harness::{NotMeasured, Outcome, check_status};
use choir_rt::{Device, View};
use half::{bf16, f16};
use libloading::Library;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(*mut Handle) -> i32;
type SetStream = unsafe extern "C" fn(Handle, Handle) -> i32;
type Destroy = unsafe extern "C" fn(Handle) -> i32;
/// The handle, two transposes, m, n and k; alpha, A and B; beta and C; the arithmetic and the algorithm.
#[rustfmt::skip]
type GemmEx = unsafe extern "C" fn(
    Handle, i32, i32, i32, i32, i32,
    *const f32, u64, i32, i32, u64, i32, i32,
    *const f32, u64, i32, i32,
    i32, i32,
) -> i32;

const NAMES: [&str; 3] = ["libcublas.so.13", "libcublas.so.12", "/usr/local/cuda/lib64/libcublas.so"];
const NOT_TRANSPOSED: i32 = 0;
const TRANSPOSED: i32 = 1;
/// `CUBLAS_COMPUTE_32F`, which does not cut `f32` to tf32.
const SUMS_IN_F32: i32 = 68;
const DEFAULT_ALGORITHM: i32 = -1;

/// An element, with its `cudaDataType`.
pub trait DataType {
    const CODE: i32;
}

impl DataType for f32 {
    const CODE: i32 = 0;
}

impl DataType for f16 {
    const CODE: i32 = 2;
}

impl DataType for bf16 {
    const CODE: i32 = 14;
}

/// The product of m×k by k×n, or by the transpose of n×k.
#[derive(Clone, Copy)]
pub struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub is_b_transposed: bool,
}

impl Shape {
    pub const fn square(side: usize) -> Self {
        Self { m: side, n: side, k: side, is_b_transposed: false }
    }
}

/// A handle that works in a device's own stream.
pub struct Cublas {
    device: Device,
    handle: Handle,
    gemm: GemmEx,
    destroy: Destroy,
}

/// Where PyTorch's wheels put cuBLAS: in a package of NVIDIA's beside its own, or within its own.
fn beside_pytorch() -> Vec<PathBuf> {
    const PLACES: [&str; 5] = [
        "../nvidia/cu13/lib/libcublas.so.13",
        "../nvidia/cublas/lib/libcublas.so.12",
        "lib/libcublas.so.13",
        "lib/libcublas.so.12",
        "lib/libcublas.so.11",
    ];
    // Importing it would take seconds.
    const FIND: &str = "import importlib.util; print(importlib.util.find_spec('torch').submodule_search_locations[0])";
    let Some(found) = Command::new("python3").args(["-c", FIND]).output().ok().filter(|run| run.status.success())
    else {
        return Vec::new();
    };
    let folder = String::from_utf8_lossy(&found.stdout);
    PLACES.iter().map(|place| Path::new(folder.trim()).join(place)).collect()
}

impl Cublas {
    pub fn open(device: &Device) -> Outcome<Self> {
        device.make_current()?;
        // SAFETY: the types are the declarations in `cublas_api.h`, and the library is never unloaded.
        unsafe {
            let load = |path: PathBuf| Library::new(path).ok();
            let installed = NAMES.into_iter().map(PathBuf::from).find_map(load);
            let library = installed.or_else(|| beside_pytorch().into_iter().find_map(load));
            let absent = || NotMeasured(format!("none of {NAMES:?} can be loaded, and PyTorch has brought none"));
            let library = library.ok_or_else(absent)?;
            let library = Box::leak(Box::new(library));
            let (gemm, destroy) = (*library.get(b"cublasGemmEx")?, *library.get(b"cublasDestroy_v2")?);
            let mut handle = null_mut();
            check_status("cublasCreate", library.get::<Create>(b"cublasCreate_v2")?(&mut handle))?;
            let this = Self { device: device.clone(), handle, gemm, destroy };
            check_status(
                "cublasSetStream",
                library.get::<SetStream>(b"cublasSetStream_v2")?(handle, device.raw_stream()),
            )?;
            Ok(this)
        }
    }

    /// `c = a × b`, for row-major matrices.
    pub fn multiply<T: DataType>(&self, shape: Shape, a: &View<T>, b: &View<T>, c: &mut View<T>) -> Outcome {
        let Shape { m, n, k, is_b_transposed } = shape;
        assert_eq!([a.len(), b.len(), c.len()], [m * k, k * n, m * n]);
        let (m, n, k, on) = (i32::try_from(m)?, i32::try_from(n)?, i32::try_from(k)?, &self.device);
        let (b_operation, b_stride) = if is_b_transposed { (TRANSPOSED, k) } else { (NOT_TRANSPOSED, n) };
        let loans = [a.lend(on)?, b.lend(on)?, c.lend_mut(on)?];
        let [a, b, c] = loans.each_ref().map(|loan| loan.address());
        // SAFETY: the three matrices have those sizes, and are lent to the handle's stream.
        // cuBLAS is column-major, so it is asked for cᵀ = bᵀ × aᵀ.
        #[rustfmt::skip]
        let status = unsafe {
            (self.gemm)(
                self.handle, b_operation, NOT_TRANSPOSED, n, m, k,
                &1.0, b, T::CODE, b_stride, a, T::CODE, k,
                &0.0, c, T::CODE, n,
                SUMS_IN_F32, DEFAULT_ALGORITHM,
            )
        };
        check_status("cublasGemmEx", status)
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: the handle is live, and is not used again.
        unsafe { (self.destroy)(self.handle) };
    }
}
