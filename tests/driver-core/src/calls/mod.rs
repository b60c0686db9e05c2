//! The bodies of the calls that CUDA and HIP both have, under different names.

pub mod control;
pub mod cooperative;
pub mod copies;
pub mod graphs;
pub mod memory;
pub mod shareable;
pub mod streams;
