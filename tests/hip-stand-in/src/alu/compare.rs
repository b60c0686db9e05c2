//! Comparisons.

use super::lane::{Float, Half, Lane};
use super::operation::{Operation, binary};

/// The outcomes for which a comparison holds.
#[derive(Clone, Copy)]
pub struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Relation {
    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let less = a < b;
        let equal = a == b;
        let greater = a > b;
        less & self.less | equal & self.equal | greater & self.greater | !(less | equal | greater) & self.unordered
    }
}

pub fn relation(name: &str) -> Option<Relation> {
    // An index has a bit for each outcome, as in the encodings.
    const NAMES: [&str; 16] =
        ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"];
    let name = match name {
        "ne" => "lg",
        "tru" => "t",
        other => other,
    };
    let index = NAMES.iter().position(|&known| known == name)?;
    Some(Relation { less: index & 1 != 0, equal: index & 2 != 0, greater: index & 4 != 0, unordered: index & 8 != 0 })
}

fn compare<T: Lane + PartialOrd>(relation: Relation) -> Operation {
    binary(move |a: T, b: T| ((), relation.holds(a, b)))
}

/// The bit of a value's class, in the mask of `v_cmp_class`.
fn class<F: Float>(value: F) -> u32 {
    let size = match value.magnitude() {
        magnitude if magnitude > F::FORMAT.infinity() => return u32::from(!value.is_signalling()),
        magnitude if magnitude == F::FORMAT.infinity() => 3,
        0 => 0,
        _ if value.exponent() == 0 => 1,
        _ => 2,
    };
    // The classes go from negative infinity to positive.
    if value.word() == value.magnitude() { 6 + size } else { 5 - size }
}

fn classify<F: Float>() -> Operation {
    binary(|value: F, classes: u16| ((), classes >> class(value) & 1 == 1)).keeping_denormals()
}

pub fn find(name: &str) -> Option<Operation> {
    let (test, ty) = name.strip_prefix("cmp_").or(name.strip_prefix("cmpx_"))?.split_once('_')?;
    Some(match (relation(test), ty) {
        (None, "f16") if test == "class" => classify::<Half>(),
        (None, "f32") if test == "class" => classify::<f32>(),
        (None, "f64") if test == "class" => classify::<f64>(),
        (Some(relation), "f16") => binary(move |a: Half, b: Half| ((), relation.holds(a.wide(), b.wide()))),
        (Some(relation), "f32") => compare::<f32>(relation),
        (Some(relation), "f64") => compare::<f64>(relation),
        (Some(relation), "u16") => compare::<u16>(relation),
        (Some(relation), "i16") => compare::<i16>(relation),
        (Some(relation), "u32") => compare::<u32>(relation),
        (Some(relation), "i32") => compare::<i32>(relation),
        (Some(relation), "u64") => compare::<u64>(relation),
        (Some(relation), "i64") => compare::<i64>(relation),
        _ => return None,
    })
}
