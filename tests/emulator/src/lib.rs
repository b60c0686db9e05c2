//! A stand-in for `libcuda.so.1` that executes PTX. It shares no code with the compiler. See `docs/emulator.md`.
//!
//! [`api`] holds the exported calls and [`driver`] their state. A module goes through [`ptx`] (text to syntax) and
//! [`decode`] (syntax to closures), and [`machine`] runs the result a warp at a time.

mod api;
mod counts;
mod decode;
mod failure;
mod machine;
mod module;
mod ptx;
mod settings;
mod tensor_map;

use choir_driver_core::{driver, float, memory};
