//! Products for the CPU. A block is one thread, and its shared memory is what it keeps in the core's caches.
//!
//! The inner loops are in functions that stay calls. A loop's checks are taken out by copying it, and so are its tests of
//! types and strides; in one large nest those copies would multiply.

mod finish;
mod runs;
pub mod thin;
pub mod tiles;

use choir_rt::gpu;

/// The bytes in a line of the cache.
const CACHE_LINE: usize = 64;

/// The `f32` in a vector register.
fn lanes() -> usize {
    gpu::target::vector_bytes() / size_of::<f32>()
}

/// A CPU that lacks the fused instruction would call a slow function.
fn multiply_add(a: f32, b: f32, sum: f32) -> f32 {
    if gpu::target::has_fma() { a.mul_add(b, sum) } else { a * b + sum }
}
