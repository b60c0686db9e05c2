//! Products for the CPU. A block is one thread, and its shared memory is what it keeps in the core's caches.

mod finish;
mod runs;
pub mod thin;
pub mod tiles;

fn vector_bytes() -> usize {
    32
}

fn has_fma() -> bool {
    true
}

fn prefetch<T>(_: *const T) {}

/// The bytes in a line of the cache.
const CACHE_LINE: usize = 64;

/// The `f32` in a vector register.
fn lanes() -> usize {
    crate::matmul::cpu::vector_bytes() / size_of::<f32>()
}

/// A CPU that lacks the fused instruction would call a slow function.
fn multiply_add(a: f32, b: f32, sum: f32) -> f32 {
    if crate::matmul::cpu::has_fma() { a.mul_add(b, sum) } else { a * b + sum }
}
