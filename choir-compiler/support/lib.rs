//! What kernels call and no device has an instruction for. The build script compiles this into bitcode.
//!
//! Nothing here may panic: the build takes every path to a panic as unreachable.

#![no_std]

mod check;
mod error_function;
mod exponential;
mod exports;
mod fast;
mod float;
mod hyperbolic;
mod inverse_hyperbolic;
mod inverse_trigonometric;
mod log;
mod logarithm;
mod meetings;
mod memory;
mod pair;
mod polynomials;
mod power;
mod quadrant;
mod remainder;
mod root;
mod schedule;
mod trigonometric;
mod wide;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
