//! Integer powers.

use core::ops::{Div, Mul};

/// Multiplies in the order that the host's `powi` does, and so gives the same bits.
pub fn powi<F: Copy + From<f32> + Mul<Output = F> + Div<Output = F>>(mut base: F, power: i32) -> F {
    let mut left = power.unsigned_abs();
    let mut product = F::from(1.0);
    while left != 0 {
        if left & 1 == 1 {
            product = product * base;
        }
        base = base * base;
        left >>= 1;
    }
    if power < 0 { F::from(1.0) / product } else { product }
}
