//! Runs the `choir` binary as a user would. Under `tests/emulator/run`, or with a GPU, kernels also run on `cuda:0`.

mod compile;
mod corpus;
mod input;
mod launch;
mod opt;
mod programs;
mod support;
