//! Matrix products by a whole warp, with each target's own instructions and in its own layout.
//!
//! A warp multiplies an [`A`] of 16×K by a [`B`] of K×16, and adds that to 16×16 [`Sums`]. Which lane holds which
//! element is not promised, so one source is right on warps of 32 and of 64 lanes. Every lane of the warp must make
//! each call, with the same places in memory. A product panics if a lane is missing.
//!
//! ```no_run
//! # use choir_rt::prelude::*;
//! use choir_rt::gpu::matrix::{A, B, Layout::RowMajor, Sums};
//! # use half::f16;
//! // Each warp makes 16×16 of the product of two `n × n` matrices.
//! # fn example(a: &[f16], b: &[f16], n: usize, c: Scatter<f32>) {
//! let (row, column) = (16 * gpu::block_idx().y, 16 * (4 * gpu::block_idx().x + gpu::warp::id()));
//! let mut sums = Sums::zero();
//! for k in (0..n).step_by(16) {
//!     sums = sums.multiply_add(A::load(a, row * n + k, RowMajor(n)), B::load(b, k * n + column, RowMajor(n)));
//! }
//! sums.map(|_, _, sum| sum.max(0.0)).store(c, row * n + column, RowMajor(n));
//! # }
//! ```

/// Runs the body for each of a lane's elements, with a constant index, so that a fragment stays in registers.
macro_rules! for_each_held {
    ($index:ident in $count:expr => $body:expr) => {{
        let (mut $index, count) = (0, $count);
        while $index < count {
            $crate::gpu::unroll();
            $body;
            $index += 1;
        }
    }};
}

mod elements;
mod factors;
mod memory;
mod rows;
mod sums;
mod tile;

pub use elements::{Element, Half, Sum};
pub use factors::{A, B};
pub use memory::{Destination, Layout, Source};
pub use rows::Rows;
pub use sums::{Sums, multiply_tiles};

/// The rows of [`A`] and of [`Sums`], and the columns of [`B`] and of [`Sums`].
pub const SIZE: usize = 16;

mod op {
    operations! {
        safe fn whole_warp() -> u32;
        safe fn pure_target_matrix_elements(kind: u32) -> u32;
        safe fn pure_matrix_place(kind: u32, element: u32) -> u32;
        unsafe fn matrix_load(words: *mut u32, start: *const u8, stride: usize, kind: u32, across: u32);
        unsafe fn matrix_store(words: *const u32, start: *mut u8, stride: usize, across: u32);
        unsafe fn matrix_load_shared(words: *mut u32, start: *const u8, stride: usize, kind: u32, across: u32, corner: *const u8);
        unsafe fn matrix_offer_f16(b: *const u32);
        unsafe fn matrix_offer_bf16(b: *const u32);
        unsafe fn matrix_offer_i8(b: *const u32);
        unsafe fn matrix_multiply_f16(sums: *mut u32, a: *const u32, b: *const u32);
        unsafe fn matrix_multiply_bf16(sums: *mut u32, a: *const u32, b: *const u32);
        unsafe fn matrix_multiply_i8(sums: *mut u32, a: *const u32, b: *const u32);
        unsafe fn matrix_round_f16(a: *mut u32, sums: *const u32);
        unsafe fn matrix_round_bf16(a: *mut u32, sums: *const u32);
    }
}
