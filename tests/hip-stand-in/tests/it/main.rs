//! Drives the stand-in through its C interface.

#[macro_use]
mod harness;

mod assembled;
mod compiled;
mod driver;
