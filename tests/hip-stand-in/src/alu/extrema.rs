//! Minima, maxima and medians.

use super::lane::{Float, Half, Lane};
use super::operation::{Operation, binary, ternary};

/// When a NaN wins over a number.
#[derive(Clone, Copy, PartialEq)]
pub enum Nans {
    /// `min` and `max`.
    IfSignalling,
    /// `min_num` and `max_num`.
    Never,
    /// `minimum` and `maximum`.
    Always,
}

/// A negative zero is less than a positive one.
#[inline(never)]
pub fn extremum<F: Float>(a: F, b: F, is_max: bool, nans: Nans) -> F {
    let wide_a = a.wide();
    let wide_b = b.wide();
    match (wide_a.is_nan(), wide_b.is_nan()) {
        (false, false) if wide_a.total_cmp(&wide_b).is_gt() == is_max => a,
        (false, false) => b,
        _ if nans != Nans::Never && a.is_signalling() => a.quiet(),
        _ if nans != Nans::Never && b.is_signalling() => b.quiet(),
        (true, true) => a.quiet(),
        (is_first_nan, _) if is_first_nan == (nans == Nans::Always) => a,
        _ => b,
    }
}

fn median<F: Float>(a: F, b: F, c: F, nans: Nans) -> F {
    let min = |a, b| extremum(a, b, false, nans);
    let max = |a, b| extremum(a, b, true, nans);
    if [a, b, c].iter().any(|value| value.wide().is_nan()) {
        return min(min(a, b), c);
    }
    match max(max(a, b), c).wide() {
        largest if largest == a.wide() => max(b, c),
        largest if largest == b.wide() => max(a, c),
        _ => max(a, b),
    }
}

/// Whether the first step takes the larger value, and whether the second does if there is one.
fn steps(stem: &str) -> Option<(bool, Option<bool>)> {
    Some(match stem {
        "min" | "minimum" => (false, None),
        "max" | "maximum" => (true, None),
        "min3" | "minimum3" => (false, Some(false)),
        "max3" | "maximum3" => (true, Some(true)),
        "minmax" | "minimummaximum" => (false, Some(true)),
        "maxmin" | "maximumminimum" => (true, Some(false)),
        _ => return None,
    })
}

fn chain<T: Lane>(stem: &str, pick: impl Fn(T, T, bool) -> T + Send + Sync + 'static) -> Option<Operation> {
    Some(match steps(stem)? {
        (first, None) => binary(move |a, b| pick(a, b, first)),
        (first, Some(second)) => ternary(move |a, b, c| pick(pick(a, b, first), c, second)),
    })
}

fn of_integers<T: Lane + Ord>(stem: &str) -> Option<Operation> {
    if stem == "med3" {
        return Some(ternary(|a: T, b: T, c: T| c.min(a.max(b)).max(a.min(b))));
    }
    chain(stem, |a: T, b: T, is_max| if (a > b) == is_max { a } else { b })
}

fn of_floats<F: Float>(stem: &str) -> Option<Operation> {
    let (stem, nans) = match stem.strip_suffix("_num") {
        Some(stem) => (stem, Nans::Never),
        None if stem.contains("imum") => (stem, Nans::Always),
        None => (stem, Nans::IfSignalling),
    };
    if stem == "med3" {
        return Some(ternary(move |a: F, b, c| median(a, b, c, nans)));
    }
    chain(stem, move |a: F, b, is_max| extremum(a, b, is_max, nans))
}

pub fn find(name: &str) -> Option<Operation> {
    let (stem, ty) = name.rsplit_once('_')?;
    match ty {
        "u16" => of_integers::<u16>(stem),
        "i16" => of_integers::<i16>(stem),
        "u32" => of_integers::<u32>(stem),
        "i32" => of_integers::<i32>(stem),
        "f16" => of_floats::<Half>(stem),
        "f32" => of_floats::<f32>(stem),
        "f64" => of_floats::<f64>(stem),
        _ => None,
    }
}
