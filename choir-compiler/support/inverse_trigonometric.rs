//! Inverse trigonometric functions of `f32`.

use crate::float::Float;
use crate::polynomials::{ASIN, ATAN};

/// `turns * π / 2 + angle`, rounded once. The product of the two constants is within `2^-43` of `π / 2`.
fn after_quarter_turns(turns: f32, angle: f32) -> f32 {
    (turns * 1.110095).fma(1.4150107, angle)
}

pub fn atan(x: f32) -> f32 {
    let size = x.abs();
    let near = if size > 1.0 { 1.0 / size } else { size }.odd_series(ATAN);
    if size > 1.0 { after_quarter_turns(1.0, -near) } else { near }.copysign(x)
}

pub fn atan2(y: f32, x: f32) -> f32 {
    let steep = y.abs() > x.abs();
    let (small, large) = if steep { (x.abs(), y.abs()) } else { (y.abs(), x.abs()) };
    // Two zeros, or two infinities, have no quotient.
    let level = if large == 0.0 { 0.0 } else { 1.0 };
    let near = if small == large { level } else { small / large }.odd_series(ATAN);
    let behind = x.is_sign_negative();
    let turns = if steep { 1.0 } else { 1.0 - 1.0f32.copysign(x) };
    after_quarter_turns(turns, if steep == behind { near } else { -near }).copysign(y)
}

/// Whether `size` is far from zero. If so, `acos(size) / 2`; if not, `asin(size)`.
fn arc(size: f32) -> (bool, f32) {
    let far = size > 0.625;
    (far, if far { size.fma(-0.5, 0.5).sqrt() } else { size }.odd_series(ASIN))
}

pub fn asin(x: f32) -> f32 {
    let (far, angle) = arc(x.abs());
    if far { after_quarter_turns(1.0, -2.0 * angle) } else { angle }.copysign(x)
}

pub fn acos(x: f32) -> f32 {
    let (far, angle) = arc(x.abs());
    let (turns, factor) = if far { (1.0 - 1.0f32.copysign(x), 2.0) } else { (1.0, -1.0) };
    after_quarter_turns(turns, factor * angle.copysign(x))
}
