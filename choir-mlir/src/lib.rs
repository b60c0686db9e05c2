//! Reads `.mlir` and `.pto` files, and lowers their kernels. All of choir that needs MLIR is here.
//!
//! [`load`] reads a file of any kind.
//!
//! This crate is internal to choir, and its API may change in any release.

#[cfg(feature = "aie")]
pub mod aie;
#[cfg(feature = "air")]
mod air;
#[cfg(feature = "pto")]
pub mod ascend;
mod dialects;
mod export;
mod gpu;
mod host;
mod ir;
mod load;
mod lowering;
mod message;
pub mod ops;
mod opt;
mod options;
mod prepare;
mod source;

pub use choir_compiler::Severity;
pub use export::{Export, Exports};
pub use gpu::bundle::{Bundled, Codegen};
pub use gpu::file::GpuFile;
pub use gpu::kernel::GpuKernel;
pub use gpu::weights::weights_object;
pub use host::jit::Jit;
pub use host::program::{ASSERTION_FAILED, Program, runner_libraries};
pub use load::{FileKind, LoadError, LoadedFile, load};
pub use message::{Message, Position};
pub use opt::pass::{Pass, Translation};
pub use opt::pipeline::Pipeline;
pub use opt::registry::{all_passes, all_translations};
pub use opt::transform::{Format, Outcome, Transform};
pub use options::{AirOptions, DEFAULT_HEAP_SIZE, Options, PEANO, SequenceValues, TextPass, UserPass};
pub use source::{MAX_BYTES, MAX_DEPTH, Source};

/// MLIR recurses over nested regions and long chains of values, and programs put large arrays on the stack.
/// The memory is only reserved.
const STACK_BYTES: usize = 512 << 20;

fn with_large_stack<T: Send>(work: impl FnOnce() -> choir_compiler::Result<T> + Send) -> choir_compiler::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread =
            thread.map_err(|error| choir_compiler::Error::Toolchain(format!("cannot start a thread: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
