//! Runs the `choir` binary as a user would. Under `tests/emulator/run`, or with a GPU, kernels also run on `cuda:0`.

#[cfg(feature = "air")]
mod air;
mod compile;
mod corpus;
mod input;
mod launch;
mod opt;
mod programs;
#[cfg(feature = "air")]
mod ranks;
mod support;
