//! Tests the emulator through its C interface. `compiled` and `instructions` hold what real hardware must do too, and
//! run on it when `CHOIR_CHECK_LIBCUDA` names a driver.

#[macro_use]
mod harness;

mod asynchronous;
mod clusters;
mod compiled;
mod counts;
mod driver;
mod instructions;
mod settings;
mod strictness;
