//! The host side: devices, memory, streams and launches.
//!
//! The public types are thin. They check their arguments and hand a command to the device's `engine`, which orders
//! it and passes it on to the device's `backend`.

#[cfg(not(all(target_pointer_width = "64", target_endian = "little")))]
compile_error!("choir needs a 64-bit little-endian host, since kernels share its data layouts");

mod allocation;
mod array;
pub mod backend;
mod buffer;
mod choice;
mod config;
mod cooperation;
#[cfg(feature = "cudarc")]
pub mod cudarc;
mod destination;
mod device;
pub mod dlpack;
mod engine;
mod error;
mod event;
mod graph;
mod image;
mod info;
pub mod instances;
mod interop;
mod launch;
mod launcher;
mod memref;
pub mod mlir;
#[cfg(feature = "ndarray")]
mod ndarray;
mod pending;
mod pinned;
mod properties;
mod queue;
pub mod ranks;
pub mod raw;
mod recording;
mod stream;
mod strides;
mod threads;
mod view;
mod wrap;

pub use array::DeviceArray;
pub use buffer::Buffer;
pub use choice::BuiltFor;
pub use config::{Config, Extent};
pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use event::Event;
pub use graph::Graph;
pub use image::Image;
pub use info::{KernelInfo, Occupancy, info, targets};
pub use interop::Loan;
pub use launch::{Arg, ArgList, launch};
pub use memref::{MemRef, MemRefMut};
pub use pending::Pending;
pub use pinned::Pinned;
pub use properties::{Backend, Properties};
pub use queue::Queue;
pub use recording::Recorder;
pub use stream::Stream;
pub use view::{Shaped, ShapedMut, View};
pub use wrap::{Scope, Wrapped, WrappedMut};

use buffer::transfer;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing that the runtime guards is left broken by a panic.
#[inline]
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
