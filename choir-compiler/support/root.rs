//! Cube roots and hypotenuses of `f32`.

use crate::float::Float;
use crate::pair::Pair;

const fn two_to(power: i32) -> f32 {
    f32::from_bits(((127 + power) as u32) << 23)
}

pub fn cbrt(x: f32) -> f32 {
    // Scaled away from both ends of the range, where the cube would be inexact or overflow.
    let (into, back) = if x.abs() < 1.0 { (two_to(60), two_to(-20)) } else { (two_to(-30), two_to(10)) };
    let size = x.abs() * into;
    // A float's bits are roughly its logarithm, which gives `size^(-1/3)` within 4%. Newton's method does the rest.
    let mut inverse = f32::from_bits(0x54a2_32a3 - size.to_bits() / 3);
    for _ in 0..2 {
        inverse = (size * inverse).fma(-inverse * inverse, 1.0).fma(inverse * (1.0 / 3.0), inverse);
    }
    let root = size * inverse * inverse;
    let square = Pair::product(root, root);
    let shortfall = square.low.fma(-root, square.high.fma(-root, size));
    let root = shortfall.fma(inverse * inverse * (1.0 / 3.0), root) * back;
    if x == 0.0 || !x.is_finite() { x } else { root.copysign(x) }
}

pub fn hypot(x: f32, y: f32) -> f32 {
    let (small, large) = if x.abs() < y.abs() { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Scaled so that the greater square neither overflows nor underflows.
    let exponent = large.to_bits() & 0x7e00_0000;
    let (into, back) = (f32::from_bits(0x7e80_0000 - exponent), f32::from_bits(exponent | 0x0080_0000));
    let (small, large) = (small * into, large * into);
    let length = large.fma(large, small * small).sqrt() * back;
    if x.is_infinite() || y.is_infinite() { f32::INFINITY } else { length }
}
