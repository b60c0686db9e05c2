//! Sine, cosine and tangent.

use crate::float::Float;
use crate::pair::Pair;
use crate::quadrant::{Angle, reduce};

/// The sine of `r` plus `quadrant` quarter turns.
pub fn turned_sine<F: Float>(r: F, quadrant: u32) -> F {
    let square = r * r;
    // Adding zero to the cube keeps the sign of a zero angle.
    let sine = square.polynomial(F::SIN).fma(square.fma(r, F::ZERO), r);
    let cosine = square.polynomial(F::COS).fma(square, F::ONE);
    let size = if quadrant & 1 == 0 { sine } else { cosine };
    if quadrant & 2 == 0 { size } else { -size }
}

pub fn sin<F: Angle>(x: F) -> F {
    let reduced = reduce(x);
    turned_sine(reduced.rest, reduced.quadrant)
}

pub fn cos<F: Angle>(x: F) -> F {
    let reduced = reduce(x);
    turned_sine(reduced.rest, reduced.quadrant.wrapping_add(1))
}

pub fn tan<F: Angle>(x: F) -> F {
    let reduced = reduce(x);
    let Pair { high: r, low } = reduced.pair;
    let square = r * r;
    let tangent = Pair::sum(r, square.polynomial(F::TAN).fma(square * r, square.fma(low, low)));
    let inverse = Pair::from(-F::ONE).over(tangent).round();
    let result = if reduced.quadrant & 1 == 0 { tangent.high } else { inverse };
    if x == F::ZERO { x } else { result }
}
