//! A Llama-style language model on `choir-kernels`. It has no kernel of its own, and runs on any device.
//!
//! The weights stay in the type that they are stored in. All else is `f32`.

#![forbid(unsafe_code)]

mod checkpoint;
mod config;
mod files;
mod generate;
#[cfg(feature = "hub")]
mod hub;
mod model;
mod text;

pub use files::Files;
pub use generate::{Generator, Request};
pub use model::Model;
pub use text::Text;
