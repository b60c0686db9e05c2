//! What the matrices can hold.

use super::op;
use half::{bf16, f16};

/// What the factors can hold: `f16`, `bf16` or `i8`.
pub trait Element: sealed::Multiply {
    /// What their products are summed in.
    type Sum: Sum;
    /// The length of the dimension that is summed over: 16, or 32 for `i8`.
    const K: usize = 32 / size_of::<Self>();
}

/// The 16-bit elements, which sums can be rounded to.
pub trait Half: Element<Sum = f32> + sealed::Round {}

/// What products are summed in: `f32`, or `i32`, which wraps.
pub trait Sum: sealed::Word {}

pub(super) mod sealed {
    // Every method has one obligation: each pointer is to a fragment, and the whole warp makes the call together.
    #[allow(clippy::missing_safety_doc)]
    pub trait Multiply: bytemuck::Pod {
        /// Readies `b` for the products that follow it, with no other warp operation between.
        unsafe fn offer(b: *const u32);
        unsafe fn multiply_add(sums: *mut u32, a: *const u32, b: *const u32);
    }

    // The same obligation holds here.
    #[allow(clippy::missing_safety_doc)]
    pub trait Round {
        unsafe fn round(a: *mut u32, sums: *const u32);
    }

    pub trait Word: bytemuck::Pod {}
}

impl sealed::Word for f32 {}
impl sealed::Word for i32 {}
impl Sum for f32 {}
impl Sum for i32 {}

macro_rules! elements {
    ($($ty:ty => $sum:ty, $offer:ident, $multiply:ident $(, $round:ident)?;)*) => {$(
        impl Element for $ty {
            type Sum = $sum;
        }

        impl sealed::Multiply for $ty {
            unsafe fn offer(b: *const u32) {
                // SAFETY: the caller's promise.
                unsafe { op::$offer(b) }
            }

            unsafe fn multiply_add(sums: *mut u32, a: *const u32, b: *const u32) {
                // SAFETY: the caller's promise.
                unsafe { op::$multiply(sums, a, b) }
            }
        }
        $(
            impl Half for $ty {}
            impl sealed::Round for $ty {
                unsafe fn round(a: *mut u32, sums: *const u32) {
                    // SAFETY: the caller's promise.
                    unsafe { op::$round(a, sums) }
                }
            }
        )?
    )*};
}
elements! {
    f16 => f32, matrix_offer_f16, matrix_multiply_f16, matrix_round_f16;
    bf16 => f32, matrix_offer_bf16, matrix_multiply_bf16, matrix_round_bf16;
    i8 => i32, matrix_offer_i8, matrix_multiply_i8;
}
