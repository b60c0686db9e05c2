//! One operand.

#[derive(Clone, Copy, PartialEq)]
pub enum Kind<'a> {
    /// `v0`, or `v[0:3]`.
    Vector {
        first: usize,
        count: usize,
    },
    /// `a0`, or `a[0:3]`.
    Accumulator {
        first: usize,
        count: usize,
    },
    Scalar {
        first: usize,
        count: usize,
    },
    /// A trap handler's register, where gfx12 also leaves the block's index.
    Temporary {
        first: usize,
        count: usize,
    },
    /// A small number that the instruction itself holds.
    Integer(i64),
    Real(f64),
    /// A word that follows the instruction.
    Literal(u64),
    /// Such as `vcc` and `off`.
    Named(&'a str),
}

#[derive(Clone, Copy)]
pub struct Operand<'a> {
    pub kind: Kind<'a>,
    pub is_negated: bool,
    pub is_absolute: bool,
    pub is_sign_extended: bool,
    /// It ends in `.h`.
    pub is_high: bool,
}

/// A decimal or hexadecimal number.
pub fn number(text: &str) -> Option<i64> {
    if let Some(magnitude) = text.strip_prefix('-') {
        return number(magnitude).map(i64::wrapping_neg);
    }
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(u64::cast_signed),
        None => text.parse().ok(),
    }
}

/// Takes what surrounds the text, and tells whether it was there.
fn unwrap(text: &mut &str, before: &str, after: &str) -> bool {
    text.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).map(|inner| *text = inner).is_some()
}

fn registers(text: &str) -> Option<Kind<'_>> {
    let (file, mut numbers) = text.split_at(text.find(|letter: char| !letter.is_ascii_lowercase())?);
    let (first, last) = if unwrap(&mut numbers, "[", "]") { numbers.split_once(':')? } else { (numbers, numbers) };
    let first = first.parse().ok()?;
    let count = last.parse::<usize>().ok()?.checked_sub(first)? + 1;
    match file {
        "v" => Some(Kind::Vector { first, count }),
        "a" => Some(Kind::Accumulator { first, count }),
        "s" => Some(Kind::Scalar { first, count }),
        "ttmp" => Some(Kind::Temporary { first, count }),
        _ => None,
    }
}

fn constant(text: &str) -> Option<Kind<'_>> {
    match number(text) {
        Some(value) if text.starts_with("0x") => Some(Kind::Literal(value.cast_unsigned())),
        Some(value) => Some(Kind::Integer(value)),
        None => text.parse().ok().filter(|_| text.contains('.')).map(Kind::Real),
    }
}

impl<'a> Operand<'a> {
    pub fn parse(mut text: &'a str) -> Self {
        let is_number = text.trim_start_matches('-').starts_with(|letter: char| letter.is_ascii_digit());
        let is_negated = !is_number && (unwrap(&mut text, "-", "") || unwrap(&mut text, "neg(", ")"));
        let is_absolute = unwrap(&mut text, "|", "|");
        let is_sign_extended = unwrap(&mut text, "sext(", ")");
        let is_high = unwrap(&mut text, "", ".h");
        unwrap(&mut text, "", ".l");
        unwrap(&mut text, "lit(", ")");
        let kind = registers(text).or_else(|| constant(text)).unwrap_or(Kind::Named(text));
        Self { kind, is_negated, is_absolute, is_sign_extended, is_high }
    }
}
