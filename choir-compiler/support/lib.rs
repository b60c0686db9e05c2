//! What kernels call and no device has an instruction for. The build script compiles this into bitcode.
//!
//! Nothing here may panic: the build takes every path to a panic as unreachable.

#![no_std]

mod exports;
mod memory;
mod power;
mod wide;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
