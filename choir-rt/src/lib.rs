//! Write GPU kernels in Rust, and launch them safely.
//!
//! A crate with kernels calls `choir_build::compile()` in its `build.rs`. Documentation has no build script, so the
//! examples of what kernels can do are plain functions. Any of them can be called from a `#[kernel]`.
//!
//! ```ignore
//! use choir_rt::prelude::*;
//!
//! #[kernel]
//! fn double(values: Out<f32>) {
//!     for (_, value) in values {
//!         *value *= 2.0;
//!     }
//! }
//!
//! let dev = Device::best()?;
//! let mut values = dev.upload(&[1.0, 2.0])?;
//! include_kernel!(double).launch(&dev, &mut values)?;
//! assert_eq!(values.to_vec()?, [2.0, 4.0]);
//! ```

pub mod gpu;
mod host;
mod kernel;

pub use choir_macros::{DeviceCopy, KernelArgs, closure, include_kernel, kernel};
#[cfg(feature = "glam")]
pub use glam;
pub use gpu::float8::{F8E4M3, F8E5M2};
#[cfg(feature = "cudarc")]
pub use host::cudarc;
pub use host::{
    Backend, Buffer, Device, DeviceArray, Error, ErrorKind, Event, Extent, Graph, KernelInfo, Loan, MemRef, MemRefMut,
    Occupancy, Pending, Pinned, Properties, Queue, Recorder, Result, Scope, Shaped, ShapedMut, Stream, View, Wrapped,
    WrappedMut,
};
pub use host::{dlpack, ranks};
pub use kernel::{
    Captures, Closure, DeviceCopy, Kernel, Lanes, Out, Plain, Scatter, Shared, Tensor, TensorIter, Vector,
};
#[cfg(feature = "ndarray")]
pub use ndarray;
#[cfg(feature = "num-complex")]
pub use num_complex;
pub use {bytemuck, half};

/// How an [`Out`] is shared among threads, and its iterators.
///
/// The layout is part of the type because every thread must use the same one: if threads could choose, two could own
/// one element.
pub mod layout {
    pub use crate::kernel::layout::{Dims, Flat, Grid, Layout, Rows};
    pub use crate::kernel::{DimsElements, Elements, GridElements, Outputs, Row, RowElements, RowIter, Zip};
}

/// What nearly every program needs. It never grows, so a glob import of it cannot clash later.
pub mod prelude {
    pub use crate::{Buffer, Device, DeviceCopy, Out, Scatter, Shared, View, gpu, include_kernel, shared};
    pub use choir_macros::kernel;
}

/// What the macros expand to. It is no part of the public API.
#[doc(hidden)]
pub mod __private {
    pub use crate::gpu::cooperation::{declare_cluster, declare_cooperative};
    pub use crate::gpu::hopper::tensor_map::{EncodeMap, EncodedMap};
    pub use crate::gpu::print::{End, ON_DEVICE, Then, print, print_on_host, printable, ptx_on_host};
    pub mod ranks {
        pub use crate::host::ranks::raw::*;
    }
    #[cfg(not(choir_device))]
    pub use crate::host::backend::aie::sim as aie_sim;
    pub use crate::host::backend::executors;
    pub use crate::host::instances::section::Entry as SectionEntry;
    pub use crate::host::{Arg, ArgList, BuiltFor, Config, Image, info, launch, mlir, raw, targets};
    pub use crate::kernel::glue::*;
    #[cfg(not(choir_device))]
    pub use inventory;
}
