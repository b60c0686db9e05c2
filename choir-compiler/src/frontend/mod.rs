//! Users' `.mlir` files: reading them, finding their kernels, and handing each to a target.

#[cfg(feature = "aie")]
pub mod aie;
#[cfg(feature = "air")]
mod air;
mod attributes;
mod body;
mod effects;
mod file;
mod jit;
mod kernel;
mod message;
mod op;
mod options;
mod passes;
mod pipeline;
mod plan;
mod program;
mod properties;
#[cfg(feature = "pto")]
pub mod pto;
mod registry;
mod source;
mod steps;
mod symbols;
mod template;
mod transform;
mod types;

pub use file::{Entry, File};
pub use jit::Loader;
pub use kernel::Kernel;
pub use message::{Message, Place, Severity};
pub use options::{AirOptions, DEFAULT_HEAP_SIZE, Options, TextPass, UserPass};
pub use pipeline::Pipeline;
pub use program::{ASSERTION_FAILED, Program, runner_libraries};
pub use registry::{Pass, Translation, all_passes, all_translations};
pub use source::{MAX_BYTES, MAX_DEPTH, Source};
pub use transform::{Format, Outcome, Transform};

/// MLIR recurses over nested regions and long chains of values, and programs put large arrays on the stack.
/// The memory is only reserved.
const STACK_BYTES: usize = 512 << 20;

fn with_large_stack<T: Send>(work: impl FnOnce() -> crate::Result<T> + Send) -> crate::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| crate::Error::Toolchain(format!("cannot start a thread: {error}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
