//! mlir-aie's `aie` and `aiex` dialects, for AMD's AI Engine arrays: their checks, passes and translations.

mod arguments;
mod build;
mod configuration;
mod control_packet;
mod cores;
mod descriptor;
mod design;
mod fifo;
mod file;
mod hooks;
mod host;
mod image;
mod layout;
mod model;
mod operands;
mod passes;
mod physical;
mod picture;
mod ports;
mod program;
mod read;
mod registers;
mod scalars;
mod sequence;
mod spelling;
mod trace;
mod translate;
mod verify;
mod write;

pub use file::{CompiledSequence, DesignFile};
pub(crate) use passes::PASSES;
pub(crate) use physical::PASSES as PHYSICAL_PASSES;
pub(crate) use translate::TRANSLATIONS;
pub(crate) use verify::faults;
