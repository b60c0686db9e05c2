//! What compiled kernels and the runtime agree on.
//!
//! This crate is internal to choir. Its Rust API may change in any release; the stored format is versioned.

pub mod aie;
pub mod ascend;
mod bundle;
pub mod check;
mod codec;
pub mod condition;
mod cooperation;
mod cpu_call;
mod description;
mod envelope;
mod function_mark;
mod geometry;
pub mod instances;
pub mod mlir;
pub mod print;
mod report;
mod signature;
mod table;
mod target;

pub use bundle::{Code, FORMAT_VERSION, FastEntry, Kernel, MAGIC};
pub use condition::Condition;
pub use cooperation::Cooperation;
pub use cpu_call::{CpuDims, CpuEntry, CpuTurn};
pub use description::{Description, Member};
pub use envelope::{BundleError, Envelope, Payload};
pub use function_mark::FunctionMark;
pub use geometry::{Geometry, GridRequest, OutputExtent, partition};
pub use report::{Fault, PackedSizes, Piece, RemainingCheck, Site, ValueKind};
pub use signature::{
    MAX_ARGUMENT_BYTES, MAX_PARAMS, MAX_RANK, MAX_REACH, Param, ParamKind, Slot, SlotKind, Slots, roles, words,
};
pub use table::Table;
pub use target::{CodeTarget, Gfx, Isa, Sm, Target};
