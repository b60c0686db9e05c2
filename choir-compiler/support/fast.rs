//! Approximate forms: a GPU's special-function instructions, or a shorter polynomial on the CPU.

use crate::float::Float;
use crate::polynomials::FAST_EXP2;
use crate::quadrant::reduce_moderate;
use crate::trigonometric::turned_sine;
use crate::{logarithm, power};
use core::f32::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

unsafe extern "C" {
    safe fn __choir_op_pure_target_is_cpu() -> u32;
    safe fn __choir_op_pure_target_sm() -> u32;
    safe fn __choir_op_pure_math_exp2(x: f32) -> f32;
    safe fn __choir_op_pure_math_log2(x: f32) -> f32;
    safe fn __choir_op_pure_math_sin(x: f32) -> f32;
    safe fn __choir_op_pure_math_cos(x: f32) -> f32;
    safe fn __choir_op_pure_math_tanh(x: f32) -> f32;
    safe fn __choir_op_pure_math_rcp(x: f32) -> f32;
}

fn on_cpu() -> bool {
    __choir_op_pure_target_is_cpu() != 0
}

pub fn exp2(x: f32) -> f32 {
    if !on_cpu() {
        return __choir_op_pure_math_exp2(x);
    }
    // Half of `2^n` is formed, which is zero at the lower limit and finite below the upper one.
    let x = x.at_least(-126.0).at_most(129.0);
    let biased = x + (f32::SCALER - 1.0);
    let r = x - (biased - (f32::SCALER - 1.0));
    let near = r.polynomial(FAST_EXP2).fma(r, 1.0);
    (near + near) * biased.power()
}

pub fn exp(x: f32) -> f32 {
    exp2(x * LOG2_E)
}

pub fn exp10(x: f32) -> f32 {
    exp2(x * LOG2_10)
}

pub fn log2(x: f32) -> f32 {
    if on_cpu() { logarithm::log2(x) } else { __choir_op_pure_math_log2(x) }
}

pub fn log(x: f32) -> f32 {
    if on_cpu() { logarithm::log(x) } else { log2(x) * LN_2 }
}

pub fn log10(x: f32) -> f32 {
    log2(x) * LOG10_2
}

pub fn pow(x: f32, y: f32) -> f32 {
    power::signed(x, y, exp2(y * log2(x.abs())))
}

fn short_sine(x: f32, quadrant: u32) -> f32 {
    let reduced = reduce_moderate(x);
    turned_sine(reduced.rest, reduced.quadrant.wrapping_add(quadrant))
}

pub fn sin(x: f32) -> f32 {
    if on_cpu() { short_sine(x, 0) } else { __choir_op_pure_math_sin(x) }
}

pub fn cos(x: f32) -> f32 {
    if on_cpu() { short_sine(x, 1) } else { __choir_op_pure_math_cos(x) }
}

pub fn tan(x: f32) -> f32 {
    sin(x) * __choir_op_pure_math_rcp(cos(x))
}

pub fn tanh(x: f32) -> f32 {
    // sm_75 has the instruction too, but only in a later PTX version than it otherwise needs.
    if __choir_op_pure_target_sm() >= 80 {
        return __choir_op_pure_math_tanh(x);
    }
    // The formula cancels near zero, where the function is nearly `x`.
    let far = __choir_op_pure_math_rcp(exp2(x * (2.0 * LOG2_E)) + 1.0).fma(-2.0, 1.0);
    if x.abs() < 1.0 / 128.0 { x } else { far }
}
