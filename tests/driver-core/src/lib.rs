//! What the stand-ins for CUDA and HIP share: memory, streams, graphs and the order of a grid's blocks. Each library
//! that links this has a state of its own. See `docs/emulator.md`.

pub mod calls;
pub mod driver;
pub mod failure;
pub mod float;
pub mod float8;
pub mod global;
pub mod grid;
pub mod memory;
pub mod pointers;
pub mod settings;
