//! Lane-wise arithmetic on vectors of `f16` and `bf16`, which a GPU does two lanes at a time.

use super::target;
use crate::Vector;
use bytemuck::cast;
use core::array::from_fn;
use core::ops::{Add, AddAssign, Mul, MulAssign, Neg, Sub, SubAssign};
use half::{bf16, f16};

mod op {
    operations! {
        safe fn pure_math_f16x2_add(a: u32, b: u32) -> u32;
        safe fn pure_math_f16x2_sub(a: u32, b: u32) -> u32;
        safe fn pure_math_f16x2_mul(a: u32, b: u32) -> u32;
        safe fn pure_math_f16x2_fma(a: u32, b: u32, c: u32) -> u32;
        safe fn pure_math_bf16x2_add(a: u32, b: u32) -> u32;
        safe fn pure_math_bf16x2_sub(a: u32, b: u32) -> u32;
        safe fn pure_math_bf16x2_mul(a: u32, b: u32) -> u32;
        safe fn pure_math_bf16x2_fma(a: u32, b: u32, c: u32) -> u32;
    }
}

fn on_gpu() -> bool {
    cfg!(choir_device) && !target::is_cpu()
}

/// `a * b + c`, with its last bit set if it is inexact. Rounding that to 16 bits rounds as the exact value would.
fn fused(a: f32, b: f32, c: f32) -> f32 {
    let (product, addend) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + addend;
    let from_addend = sum - product;
    let lost = (product - (sum - from_addend)) + (addend - from_addend);
    let near = sum as f32;
    let error = (sum - f64::from(near)) + lost;
    if !near.is_finite() || error == 0.0 {
        return near;
    }
    let too_large = (error < 0.0) != near.is_sign_negative();
    f32::from_bits((near.to_bits() - u32::from(too_large)) | 1)
}

macro_rules! operator {
    ($ty:ident, $n:literal, $name:ident::$method:ident, $assign:ident::$assign_method:ident, $pair:ident) => {
        impl $name for Vector<$ty, $n> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                if on_gpu() {
                    let [a, b]: [[u32; $n / 2]; 2] = [cast(self), cast(other)];
                    return cast::<[u32; $n / 2], _>(from_fn(|i| op::$pair(a[i], b[i])));
                }
                Self::new(from_fn(|i| self[i].$method(other[i])))
            }
        }

        impl $assign for Vector<$ty, $n> {
            fn $assign_method(&mut self, other: Self) {
                *self = self.$method(other);
            }
        }
    };
}

macro_rules! packed {
    ($ty:ident [$($n:literal)*], $add:ident, $sub:ident, $mul:ident, $fma:ident if $has_fma:expr) => {$(
        operator!($ty, $n, Add::add, AddAssign::add_assign, $add);
        operator!($ty, $n, Sub::sub, SubAssign::sub_assign, $sub);
        operator!($ty, $n, Mul::mul, MulAssign::mul_assign, $mul);

        impl Neg for Vector<$ty, $n> {
            type Output = Self;
            fn neg(self) -> Self {
                cast(cast::<_, [u32; $n / 2]>(self).map(|pair| pair ^ 0x8000_8000))
            }
        }

        impl Vector<$ty, $n> {
            /// `self * factor + addend` in each lane, rounded once.
            #[must_use]
            pub fn mul_add(self, factor: Self, addend: Self) -> Self {
                if on_gpu() && $has_fma {
                    let [a, b, c]: [[u32; $n / 2]; 3] = [cast(self), cast(factor), cast(addend)];
                    return cast::<[u32; $n / 2], _>(from_fn(|i| op::$fma(a[i], b[i], c[i])));
                }
                Self::new(from_fn(|i| $ty::from_f32(fused(self[i].into(), factor[i].into(), addend[i].into()))))
            }
        }
    )*};
}

packed!(f16 [2 4 8], pure_math_f16x2_add, pure_math_f16x2_sub, pure_math_f16x2_mul, pure_math_f16x2_fma if true);
// Elsewhere LLVM would round twice.
packed!(bf16 [2 4 8], pure_math_bf16x2_add, pure_math_bf16x2_sub, pure_math_bf16x2_mul,
    pure_math_bf16x2_fma if target::sm() >= 80);
