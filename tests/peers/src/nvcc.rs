//! CUB and CUTLASS, each compiled with its host code into a library that holds PTX for `sm_90a`.

use crate::driver::in_default_stream;
use crate::tools::{Tools, source};
use crate::{Result, Sizes};
use choir_rt::{Device, View};
use half::bf16;
use libloading::Library;
use std::process::Command;

#[rustfmt::skip]
const FLAGS: &[&str] = &[
    "-std=c++17", "-w", "-DNDEBUG", "--expt-relaxed-constexpr", "-gencode", "arch=compute_90a,code=compute_90a",
    // `runtime.h` stands in for the runtime, and each library has its own.
    "--no-compress", "-cudart", "none", "--cudadevrt", "none", "-Xcompiler", "-fPIC,-fno-gnu-unique",
    "-Xlinker", "--no-undefined,-Bsymbolic", "-shared", "-ldl", "-o", "peer.so",
];

/// It loads its module into the first device that it meets, and has state that only one thread may use.
struct Compiled {
    library: Library,
    dev: Device,
}

impl Compiled {
    fn open(tools: &Tools, dev: &Device, name: &str) -> Result<Self> {
        let mut nvcc = Command::new(tools.cuda.join("bin/nvcc"));
        nvcc.arg(source(name)).args(FLAGS).arg("-I").arg(tools.packages.join("cutlass_library/source/include"));
        let folder = tools.build(&[name, "runtime.h"], &mut nvcc)?;
        // SAFETY: its initialisers only note the names of its kernels.
        Ok(Self { library: unsafe { Library::new(folder.join("peer.so")) }?, dev: dev.clone() })
    }

    /// Has `call` call the function `name`, and waits for its work.
    ///
    /// # Safety
    /// `F` is the function's type.
    unsafe fn run<F: Copy>(&mut self, name: &str, call: impl FnOnce(F) -> i32) -> Result {
        // SAFETY: the caller's promise.
        let function = *unsafe { self.library.get::<F>(name.as_bytes()) }?;
        in_default_stream(&self.dev, name, || call(function))
    }
}

pub struct Cub(Compiled);

impl Cub {
    pub fn open(tools: &Tools, dev: &Device) -> Result<Self> {
        Compiled::open(tools, dev, "cub.cu").map(Self)
    }

    pub fn sum(&mut self, input: &View<f32>, total: &mut View<f32>) -> Result {
        assert_eq!(total.len(), 1);
        self.run("sum", input.as_raw(), total.as_raw(), input.len())
    }

    pub fn inclusive_scan(&mut self, input: &View<u32>, output: &mut View<u32>) -> Result {
        assert_eq!(input.len(), output.len());
        self.run("inclusive_scan", input.as_raw(), output.as_raw(), input.len())
    }

    pub fn sort(&mut self, input: &View<u32>, output: &mut View<u32>) -> Result {
        assert_eq!(input.len(), output.len());
        self.run("sort", input.as_raw(), output.as_raw(), input.len())
    }

    fn run(&mut self, name: &str, input: u64, output: u64, len: usize) -> Result {
        let len = len.try_into()?;
        // SAFETY: each function in `cub.cu` has this type.
        unsafe { self.0.run(name, |function: extern "C" fn(u64, u64, i32) -> i32| function(input, output, len)) }
    }
}

/// The products of `bf16` in `cutlass.cu`.
#[derive(Clone, Copy, Debug)]
pub enum CutlassKernel {
    Cooperative,
    /// It alone takes both factors column-major.
    PingPong,
    MmaSync,
}

pub struct Cutlass(Compiled);

impl Cutlass {
    pub fn open(tools: &Tools, dev: &Device) -> Result<Self> {
        Compiled::open(tools, dev, "cutlass.cu").map(Self)
    }

    pub fn halves(
        &mut self,
        kernel: CutlassKernel,
        sizes: Sizes,
        [a, b]: [&View<bf16>; 2],
        c: &mut View<bf16>,
    ) -> Result {
        let name = match kernel {
            CutlassKernel::Cooperative => "cooperative",
            CutlassKernel::PingPong => "ping_pong",
            CutlassKernel::MmaSync => "mma_sync",
        };
        self.run(name, sizes, [a, b, c])
    }

    pub fn singles(&mut self, sizes: Sizes, [a, b]: [&View<f32>; 2], c: &mut View<f32>) -> Result {
        self.run("single", sizes, [a, b, c])
    }

    fn run<T: choir_rt::DeviceCopy>(
        &mut self,
        name: &str,
        Sizes { m, n, k }: Sizes,
        matrices: [&View<T>; 3],
    ) -> Result {
        type Product = extern "C" fn(u64, u64, u64, i32, i32, i32) -> i32;
        assert_eq!(matrices.map(View::len), [m * k, k * n, m * n]);
        let [a, b, c] = matrices.map(View::as_raw);
        let (m, n, k) = (m.try_into()?, n.try_into()?, k.try_into()?);
        // SAFETY: each function in `cutlass.cu` has this type.
        unsafe { self.0.run(name, |function: Product| function(a, b, c, m, n, k)) }
    }
}
