//! Runs the `choir` binary as a user would. Under `tests/emulator/run`, or with a GPU, kernels also run on `cuda:0`.

#[cfg(feature = "aie")]
mod aie;
#[cfg(feature = "air")]
mod air;
#[cfg(feature = "pto")]
mod ascend;
#[cfg(all(feature = "aie", feature = "air", feature = "pto"))]
mod attributes;
mod checker;
mod compile;
mod corpus;
mod input;
mod launch;
mod linalg;
mod models;
#[cfg(feature = "aie")]
mod npu;
mod opt;
mod programs;
#[cfg(feature = "air")]
mod ranks;
mod support;
