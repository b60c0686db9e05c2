//! A stand-in for `libamdhip64.so` that executes code objects. It shares no code with the compiler. See
//! `docs/emulator.md`.
//!
//! [`api`] holds the exported calls. A [`module`] is read by [`code_object`], and its code goes through [`assembly`]
//! (bytes to text) and [`decode`] (text to closures, whose arithmetic is in [`alu`]). [`machine`] runs the result a
//! wave at a time.

mod alu;
mod api;
mod assembly;
mod chip;
mod code_object;
mod decode;
mod machine;
mod module;
mod settings;
