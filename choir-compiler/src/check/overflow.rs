//! Takes out rustc's tests for overflow, so that the arithmetic wraps.
//!
//! A checked build has one device pass, with those tests. The GPUs' code must not have them.

use crate::ir::{Module, Value};

/// The message of the function that rustc calls when a test fails, by its name.
pub(crate) fn message(name: &str) -> Option<&'static str> {
    Some(match name {
        "panic_const_add_overflow" => "attempt to add with overflow",
        "panic_const_sub_overflow" => "attempt to subtract with overflow",
        "panic_const_mul_overflow" => "attempt to multiply with overflow",
        "panic_const_neg_overflow" => "attempt to negate with overflow",
        "panic_const_shl_overflow" => "attempt to shift left with overflow",
        "panic_const_shr_overflow" => "attempt to shift right with overflow",
        _ => return None,
    })
}

/// It runs before any optimisation, which could take a test for a fact.
pub(crate) fn wrap(module: &Module<'_>) {
    wrap_in(module, |_| true);
}

/// The same for choir's own functions, whose sums the launch has already checked.
pub(crate) fn wrap_ours(module: &Module<'_>) {
    wrap_in(module, |function| function.path().trim_start_matches('<').starts_with("choir_rt::"));
}

fn wrap_in(module: &Module<'_>, is_wanted: impl Fn(Value) -> bool) {
    let mut panics = module.declarations();
    panics.retain(|it| it.name().contains("_overflow") && it.path().rsplit("::").next().and_then(message).is_some());
    for failing in panics.into_iter().flat_map(Value::calls).map(Value::block).filter(|it| is_wanted(it.function())) {
        for branch in failing.as_value().users() {
            if let Some((condition, _, otherwise)) = branch.as_branch() {
                branch.set_condition(condition.ty().constant((otherwise == failing).into()));
            }
        }
    }
}
