//! Functions that take the user's closures. Their kernels are compiled by the package that writes the closure.
//!
//! Every kernel here takes a closure, and nothing here writes one. Either would make each user's build search its host
//! code for instances.

mod map;
mod reduce;

pub use map::{map, map_in_place, zip_map};
pub use reduce::{map_reduce, reduce};
